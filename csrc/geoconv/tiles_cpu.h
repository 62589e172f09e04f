// Cuts the pairs in range into tiles: a few adjacent centres by the candidates near them.
#pragma once

#include "geoconv/op.h"
#include "index/packet_cpu.h"

namespace gtsops::GTSOPS_LEVEL {

// Centres that share each load of a row. More would share better, but multiply more zero weights.
inline constexpr int kCentres = 4;
inline constexpr int kTileRoom = 256;  // Candidates, whose weights then stay in the L1 cache.

template <class T>
struct Tile {
  int64_t start;  // The cloud's first row.
  int centres;
  int64_t row[kCentres];
  T centre[kCentres][3];  // NaN past `centres`.
  bool first, last;       // Of the tiles of these centres.

  int candidates;
  alignas(64) T coordinate[3][kTileRoom + kLanes];  // NaN to the end of the last vector.
  alignas(64) int32_t index[kTileRoom + kLanes];

  // From a centre to 16 candidates.
  GTSOPS_INLINE void offsets(int of_centre, int first_candidate, Vec<T> (&e)[3]) const {
    GTSOPS_UNROLL for (int a = 0; a < 3; ++a) {
      e[a] = Vec<T>::load(coordinate[a] + first_candidate) - centre[of_centre][a];
    }
  }
};

template <class T>
class Tiler {
 public:
  // `inputs` has the row that will be read for each candidate.
  Tiler(const Weighting<T>& weighting, const View<const T>& inputs)
      : sq_reach_(weighting.sq_reach()), inputs_(inputs), packet_({}) {}

  // Calls `function(tile)` on tiles that cover all the pairs of a leaf's centres.
  template <class Function>
  GTSOPS_INLINE void for_each_tile(const Tree<T>& tree, int32_t number, Function& function) {
    packet_.load(tree, number);
    near_leaves_.clear();
    traverse(tree, *this);

    const Leaf<T> leaf = tree.leaf(number);
    Mask groups[kLanes / kCentres] = {leaf.occupied()};
    for (int span = kLanes / kCentres; span > 1; span /= 2) {
      for (int g = 0; g < kLanes / kCentres; g += span) {
        groups[g + span / 2] = split_off(leaf, groups[g], span / 2 * kCentres);
      }
    }
    for (const Mask group : groups) {
      if (!group) continue;
      set_centres(tree.span, leaf, group);
      size_t next = 0;
      do {
        tile_.first = next == 0;
        next = gather_candidates(tree, group, next);
        tile_.last = next == near_leaves_.size();
        function(std::as_const(tile_));
      } while (!tile_.last);
    }
  }

  GTSOPS_INLINE Mask screen(const Boxes<T>& boxes, Vec<T>& priority) const {
    priority = 0;
    return packet_.sq_gap_to_each(boxes) <= sq_reach_;
  }
  GTSOPS_INLINE bool reaches(const Boxes<T>& boxes, int child) {
    reached_by_ = packet_.sq_gap_to(boxes, child) <= sq_reach_;
    return reached_by_;
  }
  GTSOPS_INLINE void visit(const Tree<T>& tree, int32_t leaf) {
    near_leaves_.push_back({leaf, reached_by_});
    prefetch(tree, leaf);
  }

 private:
  struct NearLeaf {
    int32_t number;
    Mask centres;
  };

  // Rows are scattered, and each is read in pieces, so the processor cannot foresee them. These are
  // true loads, since it drops prefetch hints that come in such bursts.
  void prefetch(const Tree<T>& tree, int32_t number) {
    const Leaf<T> leaf = tree.leaf(number);
    if (std::exchange(prefetched_[number % prefetched_.size()], &leaf.index) == &leaf.index) return;
    for (int lane = 0; lane < count_lanes(leaf.occupied()); ++lane) {
      const volatile T* const row = inputs_[tree.span.start + leaf.index[lane]];
      for (int64_t i = 0; i < inputs_.width; i += 64 / sizeof(T)) static_cast<void>(+row[i]);
    }
  }

  // Keeps the `kept` lanes that are lowest on the widest axis, and returns the others.
  static Mask split_off(const Leaf<T>& leaf, Mask& lanes, int kept) {
    if (count_lanes(lanes) <= kept) return 0;
    Vec<T> widest(0);
    T width = 0;
    for (int a = 0; a < 3; ++a) {
      const Vec<T> along = select(lanes, leaf[a] - select(lanes, leaf[a], kInfinity<T>).min(), 0);
      widest = select(along.max() > width ? kAllLanes : 0, along, widest);
      width = greater(along.max(), width);
    }
    const Mask all = lanes;
    lanes &= rank_lanes(lanes, widest) < kept;
    return all & ~lanes;
  }

  void set_centres(const Span& span, const Leaf<T>& leaf, Mask group) {
    std::fill_n(&tile_.centre[0][0], 3 * kCentres, kNaN<T>);
    tile_.start = span.start;
    tile_.centres = 0;
    for_each_lane(group, [&](int lane) {
      for (int a = 0; a < 3; ++a) tile_.centre[tile_.centres][a] = leaf[a][lane];
      tile_.row[tile_.centres++] = span.start + leaf.index[lane];
    });
  }

  // Takes the points near the centres' box from near leaves, until the tile might overflow.
  size_t gather_candidates(const Tree<T>& tree, Mask group, size_t next) {
    Vec<T> low[3], high[3];
    for (int a = 0; a < 3; ++a) {
      low[a] = high[a] = tile_.centre[0][a];
      for (const auto& centre : tile_.centre) {
        low[a] = lesser(Vec<T>(centre[a]), low[a]);
        high[a] = greater(Vec<T>(centre[a]), high[a]);
      }
    }
    const Vec<T> sq_reach = sq_reach_;
    int count = 0;
    while (next < near_leaves_.size() && count <= kTileRoom - kLanes) {
      // No more leaves than must fit, chosen without a branch on each.
      int32_t chosen[kTileRoom / kLanes + 1];
      int leaves = 0;
      for (; next < near_leaves_.size() && leaves < (kTileRoom - count) / kLanes; ++next) {
        chosen[leaves] = near_leaves_[next].number;
        leaves += (near_leaves_[next].centres & group) != 0;
      }
      for (int i = 0; i < leaves; ++i) {
        const Leaf<T> leaf = tree.leaf(chosen[i]);
        const Vec<T> point[3] = {leaf[0], leaf[1], leaf[2]};
        const Vec<T> sq_gap = sq_length(
            ThreeDims{}, [&](int a) { return near_gap(low[a], high[a], point[a], point[a]); });
        const Mask near = (sq_gap <= sq_reach) & leaf.occupied();
        GTSOPS_UNROLL for (int a = 0; a < 3; ++a) {
          point[a].compress(near, tile_.coordinate[a] + count);
        }
        count = int(leaf.index.compress(near, tile_.index + count) - tile_.index);
      }
    }
    for (T* coordinate : tile_.coordinate) Vec<T>(kNaN<T>).store(coordinate + count);
    tile_.candidates = count;
    return next;
  }

  T sq_reach_;
  View<const T> inputs_;
  std::array<const Indices*, 64> prefetched_{};  // Recent leaves.
  Packet<T, ThreeDims> packet_;
  Mask reached_by_;
  std::vector<NearLeaf> near_leaves_;
  Tile<T> tile_;
};

// Calls `worker(tile)` on every tile of the batch, with a worker from `make_worker()` a
// thread, and `clear(row)` on the rows that are in no tile.
template <class T, class Clear, class MakeWorker>
void for_each_tile(const Clouds<T>& clouds, const Weighting<T>& weighting,
                   const View<const T>& inputs, int threads, Clear clear, MakeWorker make_worker) {
  // Neighbouring leaves read the same rows, so long runs of them keep each thread's cache warm.
  constexpr int kTasksPerThread = 8, kFewestLeaves = 2, kMostLeaves = 32;
  const int64_t grain = std::clamp<int64_t>(clouds.batch.rows / kLanes / threads / kTasksPerThread,
                                            kFewestLeaves, kMostLeaves);
  const Forest<T> forest(clouds, threads);
  forest.for_each_absent_row(clear);
  forest.for_each_leaf(threads, grain, [&] {
    return
        [tiler = Tiler<T>(weighting, inputs), worker = make_worker()](
            const Tree<T>& tree, int32_t leaf) mutable { tiler.for_each_tile(tree, leaf, worker); };
  });
}

}  // namespace gtsops::GTSOPS_LEVEL
