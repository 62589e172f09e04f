// The CPU's spatial index, and the one traversal that every search uses.
//
// A cloud's finite points are ordered by median splits, as in a k-d tree. Each 16 make a leaf, and
// each 16 leaves or nodes a node, so one vector operation tests a leaf or all children of a node.
#pragma once

#include <vector>

#include "common/cpu/memory.h"
#include "common/cpu/parallel.h"
#include "common/cpu/vec.h"
#include "common/distance.h"

namespace gtsops::GTSOPS_LEVEL {

// Up to 16 points, in ascending order of index. Spare lanes hold NaN and kNoPoint.
template <class T>
struct Leaf {
  const Vec<T>* coordinates;
  int64_t stride;
  const Indices& index;

  GTSOPS_INLINE const Vec<T>& operator[](int axis) const { return coordinates[axis * stride]; }
  GTSOPS_INLINE Mask occupied() const { return index < kNoPoint; }
};

// The boxes of a node's children.
template <class T>
struct Boxes {
  const Vec<T>* bounds;
  const Indices& lowest_index;  // In each child, so that ties can be pruned too.

  GTSOPS_INLINE const Vec<T>& low(int axis) const { return bounds[2 * axis]; }
  GTSOPS_INLINE const Vec<T>& high(int axis) const { return bounds[2 * axis + 1]; }
};

template <class T>
struct Tree {
  static constexpr int kMaxLevels = 7;  // Enough for 2^31 points.

  Span span;
  int dims;
  int32_t size;  // Finite points.
  int64_t stride;
  Vec<T>* coordinates;  // [dims][stride]
  Indices* index;       // [leaves]
  int top;              // The root's level. A node of level 0 has leaves as children.
  int32_t level_start[kMaxLevels];
  Vec<T>* bounds;         // [nodes][dims][2]
  Indices* lowest_index;  // [nodes]

  GTSOPS_INLINE int32_t leaves() const { return int32_t(ceil_div(size, kLanes)); }
  GTSOPS_INLINE Leaf<T> leaf(int32_t number) const {
    return {coordinates + number, stride, index[number]};
  }
  GTSOPS_INLINE Boxes<T> children(int level, int32_t node) const {
    const int64_t position = level_start[level] + node;
    return {bounds + position * 2 * dims, lowest_index[position]};
  }
};

// A tree for each cloud of a batch.
template <class T>
class Forest {
 public:
  // `others` is the other side of a search. Splitting does not repay its cost for few queries, nor
  // for the queries of few points, so such a cloud keeps its order.
  Forest(const Clouds<T>& clouds, int threads, const Batch* others = nullptr);

  const Tree<T>& operator[](int64_t cloud) const { return trees_[cloud]; }

  // Calls `worker(tree, leaf number)` on every leaf, with a worker from `make_worker()` a thread.
  template <class MakeWorker>
  void for_each_leaf(int threads, int64_t grain, MakeWorker make_worker) const {
    parallel_workers(threads, leaf_ends_.empty() ? 0 : leaf_ends_.back(), grain, [&] {
      return [this, worker = make_worker(), cloud = size_t{0}](int64_t item) mutable {
        while (item >= leaf_ends_[cloud]) ++cloud;  // A thread's items only ascend.
        worker(trees_[cloud], int32_t(item - leaf_ends_[cloud] + trees_[cloud].leaves()));
      };
    });
  }

  // Calls `function(row)` on the rows that are in no leaf: padding, and points that are not finite.
  template <class Function>
  void for_each_absent_row(Function function) const {
    for (const Tree<T>& tree : trees_) {
      const Span& span = tree.span;
      for (int32_t i = tree.size == span.size ? span.size : 0; i < span.capacity; ++i) {
        const int64_t row = span.start + i;
        if (i >= span.size || !all_finite(points_[row], tree.dims)) function(row);
      }
    }
  }

 private:
  View<const T> points_;
  std::vector<Tree<T>> trees_;
  std::vector<int64_t> leaf_ends_;
  Buffer<Vec<T>> reals_;
  Buffer<Indices> integers_;
};

// Distinct ranks for the chosen lanes, in roughly ascending order of a priority that is not
// negative. The other lanes share the next rank.
template <class T>
GTSOPS_INLINE Indices rank_lanes(Mask chosen, const Vec<T>& priority) {
  using Bits = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
  const auto bits = bit_cast<std::array<Bits, kLanes>>(priority);
  Indices keys;
  for (int lane = 0; lane < kLanes; ++lane)
    keys[lane] = int32_t(bits[lane] >> (8 * sizeof(T) - 32));
  keys = select(chosen, (keys & (kNoPoint & -2 * kLanes)) + lane_numbers(), kNoPoint);
  return rank_among(keys, &keys[0], kLanes);
}

// Walks a tree depth first. The probe steers:
//
//   Mask screen(boxes, priority&)   the children worth a look; low priorities go first
//   bool reaches(boxes, child)      asked on entering, after the earlier children's leaves
//   void visit(tree, leaf number)
template <class T, class Probe>
void traverse(const Tree<T>& tree, Probe& probe, int level, int32_t node) {
  const Boxes<T> boxes = tree.children(level, node);
  Vec<T> priority;
  const Mask chosen = probe.screen(boxes, priority) & (boxes.lowest_index < kNoPoint);
  const Indices ranks = rank_lanes(chosen, priority);
  int order[kLanes];
  for (int lane = 0; lane < kLanes; ++lane) order[ranks[lane]] = lane;
  for (int turn = 0; turn < count_lanes(chosen); ++turn) {
    if (!probe.reaches(boxes, order[turn])) continue;
    const int32_t child = node * kLanes + order[turn];
    level == 0 ? probe.visit(tree, child) : traverse(tree, probe, level - 1, child);
  }
}

template <class T, class Probe>
void traverse(const Tree<T>& tree, Probe& probe) {
  if (tree.size > 0) traverse(tree, probe, tree.top, 0);
}

}  // namespace gtsops::GTSOPS_LEVEL
