// Two ways to keep each point's squared distance to the nearest pick. `add(point)` takes a new pick
// into account, and returns the point that is then farthest.
#pragma once

#include "index/tree_cpu.h"

namespace gtsops::GTSOPS_LEVEL {

template <class T>
struct Remotest {
  T sq_distance;
  int32_t index;
};

// A pick's coordinates in every lane, in registers where their number is fixed.
template <class T, class Dims>
struct Pick {
  const T* point;

  GTSOPS_INLINE explicit Pick(const T* point) : point(point) {}
  GTSOPS_INLINE Vec<T> operator[](int axis) const { return point[axis]; }
};

template <class T>
struct Pick<T, ThreeDims> {
  Vec<T> point[3];

  GTSOPS_INLINE explicit Pick(const T* point) : point{point[0], point[1], point[2]} {}
  GTSOPS_INLINE const Vec<T>& operator[](int axis) const { return point[axis]; }
};

// Spare lanes stay at zero, which is never picked: their coordinates are NaN.
template <class T, class Dims>
class LeafDistances {
 public:
  LeafDistances(const Tree<T>& tree, Dims dims)
      : coordinates_(tree.coordinates), stride_(tree.stride), dims_(dims), values_(tree.leaves()) {
    for (int32_t leaf = 0; leaf < tree.leaves(); ++leaf) {
      values_[leaf] = select(tree.leaf(leaf).occupied(), Vec<T>(kInfinity<T>), T(0));
    }
  }

  GTSOPS_INLINE Vec<T> lower(int32_t leaf, const Pick<T, Dims>& pick) const {
    const auto offset = [&](int axis) { return coordinates_[axis * stride_ + leaf] - pick[axis]; };
    const Vec<T> lowered = lesser(sq_length(dims_, offset), values_[leaf]);
    values_[leaf] = lowered;
    return lowered;
  }

  GTSOPS_INLINE const Vec<T>& operator[](int32_t leaf) const { return values_[leaf]; }

 private:
  const Vec<T>* coordinates_;
  int64_t stride_;
  Dims dims_;
  Buffer<Vec<T>> values_;
};

// Updates every point, without a branch. The leaves must be in order of index.
template <class T, class Dims>
class DenseSampler {
 public:
  DenseSampler(const Tree<T>& tree, Dims dims) : tree_(tree), distances_(tree, dims) {}

  GTSOPS_INLINE Remotest<T> add(const T* point) {
    constexpr int kRun = 4;  // Leaves that share one comparison with the best so far.
    const Pick<T, Dims> pick(point);
    const int32_t leaves = tree_.leaves();
    Vec<T> best(-1);
    Indices first_leaf(0);
    const auto offer = [&](const Vec<T>& values, int32_t leaf) {
      first_leaf = select(values > best, Indices(leaf), first_leaf);
      best = greater(values, best);
    };
    int32_t leaf = 0;
    for (; leaf + kRun <= leaves; leaf += kRun) {
      Vec<T> run = distances_.lower(leaf, pick);
      GTSOPS_UNROLL for (int i = 1; i < kRun; ++i) run =
          greater(distances_.lower(leaf + i, pick), run);
      offer(run, leaf);
    }
    for (; leaf < leaves; ++leaf) offer(distances_.lower(leaf, pick), leaf);

    const T most = best.max();
    leaf = select(best == most, first_leaf, kNoPoint).min();
    uint64_t hits = 0;
    GTSOPS_UNROLL for (int i = 0; i < kRun; ++i) {
      hits |= uint64_t{distances_[std::min(leaf + i, leaves - 1)] == most} << i * kLanes;
    }
    const int place = __builtin_ctzll(hits);
    return {most, tree_.index[leaf + place / kLanes][place % kLanes]};
  }

 private:
  const Tree<T>& tree_;
  LeafDistances<T, Dims> distances_;
};

// Each node knows the farthest point of each child. A pick can change a child only if the child's
// box is nearer than that point's distance, so a step soon touches only a few leaves.
template <class T, class Dims>
class PruningSampler {
 public:
  PruningSampler(const Tree<T>& tree, Dims dims)
      : tree_(tree), dims_(dims), distances_(tree, dims), nodes_(tree.level_start[tree.top] + 1) {
    for (int level = 0; level <= tree.top; ++level) {
      const int32_t first = tree.level_start[level];
      const int32_t end = level < tree.top ? tree.level_start[level + 1] : first + 1;
      for (int32_t node = first; node < end; ++node) {
        const Indices& lowest = tree.lowest_index[node];
        nodes_[node] = {select(lowest < kNoPoint, Vec<T>(kInfinity<T>), T(0)), lowest};
      }
    }
  }

  GTSOPS_INLINE Remotest<T> add(const T* point) { return update(point, tree_.top, 0); }

 private:
  struct Node {
    Vec<T> sq_distance;
    Indices index;
  };

  // Calls `update_child(child)` on those that the pick can change.
  template <class UpdateChild>
  GTSOPS_INLINE Remotest<T> update_node(const Pick<T, Dims>& pick, int level, int32_t number,
                                        UpdateChild update_child) {
    const Boxes<T> boxes = tree_.children(level, number);
    Node& node = nodes_[tree_.level_start[level] + number];
    const Vec<T> sq_gap = sq_length(dims_, [&](int axis) {
      return near_gap<Vec<T>>(boxes.low(axis), boxes.high(axis), pick[axis], pick[axis]);
    });
    Vec<T> sq_distance = node.sq_distance;
    for_each_lane(sq_gap < sq_distance, [&](int lane) {
      const Remotest<T> child = update_child(number * kLanes + lane);
      sq_distance = select(1u << lane, child.sq_distance, sq_distance);
      node.index[lane] = child.index;
    });
    node.sq_distance = sq_distance;
    const T most = sq_distance.max();
    const Mask tied = sq_distance == most;
    if (tied & (tied - 1)) return {most, select(tied, node.index, kNoPoint).min()};
    return {most, node.index[lowest_lane(tied)]};
  }

  GTSOPS_INLINE Remotest<T> update_leaves(const Pick<T, Dims>& pick, int32_t number) {
    return update_node(pick, 0, number, [&](int32_t leaf) {
      const Vec<T> values = distances_.lower(leaf, pick);
      const T most = values.max();
      return Remotest<T>{most, tree_.index[leaf][lowest_lane(values == most)]};
    });
  }

  Remotest<T> update(const T* point, int level, int32_t number) {
    const Pick<T, Dims> pick(point);
    if (level == 0) return update_leaves(pick, number);
    if (level == 1)
      return update_node(pick, 1, number,
                         [&](int32_t child) { return update_leaves(pick, child); });
    return update_node(pick, level, number,
                       [&](int32_t child) { return update(point, level - 1, child); });
  }

  const Tree<T>& tree_;
  Dims dims_;
  LeafDistances<T, Dims> distances_;
  Buffer<Node> nodes_;
};

}  // namespace gtsops::GTSOPS_LEVEL
