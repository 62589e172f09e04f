// Finds the pairs in range of a leaf of centres, a bounded tile of leaves at a time.
#pragma once

#include "geoconv/op.h"
#include "index/tree_cpu.h"

namespace gtsops::GTSOPS_LEVEL {

// The 16 centres read the same rows of features; this many leaves of them stay in the inner caches.
inline constexpr int kTileLeaves = 32;
inline constexpr int kTileRoom = (kTileLeaves + 1) * kLanes;

// One centre's neighbours in a tile.
template <class T>
struct Pairs {
  alignas(64) T offset[3][kTileRoom];  // Scaled.
  alignas(64) int32_t index[kTileRoom];
  int count;
};

template <class T>
class PairFinder {
 public:
  explicit PairFinder(const Weighting<T>& weighting) : weighting_(weighting), packet_({}) {}

  // Calls `tile()` for each tile in range of a leaf, during which `pairs` can be asked.
  template <class Tile>
  void for_each_tile(const Tree<T>& tree, int32_t leaf, Tile tile) {
    packet_.load(tree, leaf);
    leaves_.clear();
    traverse(tree, *this);
    for (tile_ = 0; tile_ < leaves_.size(); tile_ += kTileLeaves) tile();
  }

  GTSOPS_INLINE const Pairs<T>& pairs(const Tree<T>& tree, int lane) {
    const Vec<T> centre[3] = {packet_[0][lane], packet_[1][lane], packet_[2][lane]};
    const Weighting<T> weighting = weighting_;
    int32_t near[kTileLeaves];
    int leaves = 0, count = 0;
    for (size_t i = tile_; i < std::min(tile_ + kTileLeaves, leaves_.size()); ++i) {
      near[leaves] = leaves_[i].number;
      leaves += leaves_[i].centres >> lane & 1;
    }
    for (int i = 0; i < leaves; ++i) {
      const Leaf<T> leaf = tree.leaf(near[i]);
      Vec<T> e[3];
    GTSOPS_UNROLL for (int a = 0; a < 3; ++a) e[a] = weighting.scaled(leaf[a] - centre[a]);
      const Mask inside = weighting.in_range(e);
      GTSOPS_UNROLL for (int a = 0; a < 3; ++a) e[a].compress(inside, pairs_.offset[a] + count);
      count = int(leaf.index.compress(inside, pairs_.index + count) - pairs_.index);
    }
    // Arithmetic on stale lanes could be subnormal, and slow.
    for (T* offset : pairs_.offset) Vec<T>(1).store(offset + count);
    pairs_.count = count;
    return pairs_;
  }

  GTSOPS_INLINE Mask screen(const Boxes<T>& boxes, Vec<T>& priority) const {
    priority = 0;
    return packet_.sq_gap_to_each(boxes) <= weighting_.sq_reach();
  }
  GTSOPS_INLINE bool reaches(const Boxes<T>& boxes, int child) {
    reached_by_ = packet_.sq_gap_to(boxes, child) <= weighting_.sq_reach();
    return reached_by_;
  }
  GTSOPS_INLINE void visit(const Tree<T>&, int32_t leaf) { leaves_.push_back({leaf, reached_by_}); }

 private:
  struct NearLeaf {
    int32_t number;
    Mask centres;
  };

  Weighting<T> weighting_;
  Packet<T, ThreeDims> packet_;
  Mask reached_by_;
  std::vector<NearLeaf> leaves_;
  size_t tile_;
  Pairs<T> pairs_;
};

}  // namespace gtsops::GTSOPS_LEVEL
