// Distances within one cloud, and the total order of its edges.
#pragma once

#include "common/host.h"
#include "index/tree_cpu.h"

namespace gtsops::GTSOPS_LEVEL {

using Distances = Vec<double>;

// Edges enter the filtration by length, then by their ends. Any order of ties gives the same bars,
// apart from those of zero length.
struct Edge {
  double sq_length;
  int32_t low, high;

  static GTSOPS_INLINE Edge between(int32_t a, int32_t b, double sq_length) {
    return {sq_length, lesser(a, b), greater(a, b)};
  }
  // Sorts before every edge of this length.
  static GTSOPS_INLINE Edge before(double sq_length) { return {sq_length, -1, -1}; }

  GTSOPS_INLINE int64_t ends() const { return int64_t{low} * (int64_t{1} << 32) + high; }
  GTSOPS_INLINE bool operator<(const Edge& other) const {
    return sq_length != other.sq_length ? sq_length < other.sq_length : ends() < other.ends();
  }
};

struct Bar {
  Edge birth, death;
};

// The lanes of `leaf` that hold a point later than `point`, whose own leaf is no later.
GTSOPS_INLINE Mask lanes_after(int32_t point, int32_t leaf) {
  return kAllLanes & ~first_lanes(greater(point + 1 - leaf * kLanes, 0));
}

// Points are numbered by their place in the tree, so near ones have near numbers. The distance to a
// spare lane is NaN, which fails every comparison.
template <class Dims>
class Metric {
 public:
  Metric(const Tree<double>& tree, Dims dims) : tree_(tree), dims_(dims) {}

  // Stores every distance, where that is worth its memory, for callers that make many passes.
  void tabulate(Interrupt interrupt) {
    if (dims_ < kDimsWorthATable || size() > kMostPointsInATable) return;
    Buffer<Distances> table(int64_t{size()} * leaves());
    for (int32_t first = 0; first < size(); first += kLanes) {  // In tiles, which stay in cache.
      for (int32_t leaf = 0; leaf < leaves(); ++leaf) {
        interrupt.poll();
        for (int32_t point = first; point < lesser(first + kLanes, size()); ++point) {
          table[point * leaves() + leaf] = sq_distances(point, leaf);
        }
      }
    }
    table_ = std::move(table);
  }

  GTSOPS_INLINE int32_t size() const { return tree_.size; }
  GTSOPS_INLINE int32_t leaves() const { return tree_.leaves(); }

  GTSOPS_INLINE double sq_distance(int32_t a, int32_t b) const {
    if (tabulated()) return table_[a * leaves() + b / kLanes][b % kLanes];
    return sq_length(dims_, [&](int axis) { return coordinate(b, axis) - coordinate(a, axis); });
  }

  GTSOPS_INLINE Distances sq_distances(int32_t point, int32_t leaf) const {
    if (tabulated()) return table_[point * leaves() + leaf];
    const Leaf<double> others = tree_.leaf(leaf);
    return sq_length(dims_, [&](int axis) { return others[axis] - coordinate(point, axis); });
  }

  // Calls `visit(leaf)` on each leaf from `first` on that may have a point within reach.
  template <class Visit>
  GTSOPS_INLINE void for_each_leaf_near(int32_t point, double sq_reach, int32_t first,
                                        Visit visit) const {
    for (int32_t node = first / kLanes; node * kLanes < leaves(); ++node) {
      Mask near = lanes_after(first - 1, node) & first_lanes(leaves() - node * kLanes);
      if (!tabulated()) near &= sq_gaps(point, tree_.children(0, node)) <= sq_reach;
      for (; near; near &= near - 1) visit(node * kLanes + lowest_lane(near));
    }
  }

 private:
  static constexpr int kDimsWorthATable = 12;           // Fewer are as quick to compute as to load.
  static constexpr int32_t kMostPointsInATable = 8192;  // 512 MiB.

  GTSOPS_INLINE bool tabulated() const { return dims_ >= kDimsWorthATable && table_.data(); }

  GTSOPS_INLINE Distances sq_gaps(int32_t point, const Boxes<double>& boxes) const {
    return sq_length(dims_, [&](int axis) {
      const Distances here = coordinate(point, axis);
      return near_gap(boxes.low(axis), boxes.high(axis), here, here);
    });
  }

  GTSOPS_INLINE double coordinate(int32_t point, int axis) const {
    return reinterpret_cast<const double*>(tree_.coordinates + axis * tree_.stride)[point];
  }

  Tree<double> tree_;
  Dims dims_;
  Buffer<Distances> table_;
};

}  // namespace gtsops::GTSOPS_LEVEL
