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

  GTSOPS_INLINE int32_t size() const { return tree_.size; }
  GTSOPS_INLINE int32_t leaves() const { return tree_.leaves(); }

  GTSOPS_INLINE double sq_distance(int32_t a, int32_t b) const {
    return sq_length(dims_, [&](int axis) { return coordinate(b, axis) - coordinate(a, axis); });
  }

  GTSOPS_INLINE Distances sq_distances(int32_t point, int32_t leaf) const {
    const Leaf<double> others = tree_.leaf(leaf);
    return sq_length(dims_, [&](int axis) { return others[axis] - coordinate(point, axis); });
  }

  // Calls `visit(leaf)` on each leaf from `first` on whose box is within reach of `point`.
  template <class Visit>
  GTSOPS_INLINE void for_each_leaf_near(int32_t point, double sq_reach, int32_t first,
                                        Visit visit) const {
    for (int32_t node = first / kLanes; node * kLanes < leaves(); ++node) {
      const Boxes<double> boxes = tree_.children(0, node);
      const Distances sq_gaps = sq_length(dims_, [&](int axis) {
        const Distances here = coordinate(point, axis);
        return near_gap(boxes.low(axis), boxes.high(axis), here, here);
      });
      const Mask wanted = lanes_after(first - 1, node) & first_lanes(leaves() - node * kLanes);
      for (Mask near = (sq_gaps <= sq_reach) & wanted; near; near &= near - 1) {
        visit(node * kLanes + lowest_lane(near));
      }
    }
  }

 private:
  GTSOPS_INLINE double coordinate(int32_t point, int axis) const {
    return reinterpret_cast<const double*>(tree_.coordinates + axis * tree_.stride)[point];
  }

  Tree<double> tree_;
  Dims dims_;
};

}  // namespace gtsops::GTSOPS_LEVEL
