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

// Values that go through the same arithmetic side by side.
template <class V, int Count>
struct Several {
  V each[Count];

  friend GTSOPS_INLINE Several operator+(Several a, const Several& b) {
    GTSOPS_UNROLL for (int i = 0; i < Count; ++i) a.each[i] = a.each[i] + b.each[i];
    return a;
  }
};

// The points of a leaf as 16 simultaneous queries. Spare lanes repeat the first.
template <class T, class Dims>
class Packet {
 public:
  explicit Packet(Dims dims) : dims_(dims), values_(3 * dims) {}

  void load(const Tree<T>& tree, int32_t number) {
    const Leaf<T> leaf = tree.leaf(number);
    const Boxes<T> siblings = tree.children(0, number / kLanes);
    for (int axis = 0; axis < dims_; ++axis) {
      values_[3 * axis] = select(leaf.occupied(), leaf[axis], leaf[axis][0]);
      values_[3 * axis + 1] = siblings.low(axis)[number % kLanes];
      values_[3 * axis + 2] = siblings.high(axis)[number % kLanes];
    }
  }

  GTSOPS_INLINE Dims dims() const { return dims_; }
  GTSOPS_INLINE const Vec<T>& operator[](int axis) const { return values_[3 * axis]; }

  // Calls `function(index, its squared distance from each query)` on each lane of a leaf.
  template <class Function>
  GTSOPS_INLINE void measure(const Leaf<T>& leaf, Function function) const {
    // Enough independent sums to hide the latency of addition when there are many axes.
    constexpr int kTogether = std::is_same_v<Dims, ThreeDims> ? 1 : std::max(1, 8 / Vec<T>::kParts);
    const auto measure_from = [&](const auto& queries) {
      for (int first = 0; first < kLanes; first += kTogether) {
        const auto distances = sum_over_axes(dims_, [&](int axis) {
          Several<Vec<T>, kTogether> terms;
          GTSOPS_UNROLL for (int i = 0; i < kTogether; ++i) {
            terms.each[i] = distance_term(dims_, queries[axis] - leaf[axis][first + i]);
          }
          return terms;
        });
        GTSOPS_UNROLL for (int i = 0; i < kTogether; ++i) function(leaf.index[first + i], distances.each[i]);
      }
    };
    if constexpr (std::is_same_v<Dims, ThreeDims>) {
      measure_from(std::array<Vec<T>, 3>{(*this)[0], (*this)[1], (*this)[2]});  // Held in registers.
    } else {
      measure_from(*this);
    }
  }

  // A lower bound for each child, over all the queries.
  GTSOPS_INLINE Vec<T> sq_gap_to_each(const Boxes<T>& boxes) const {
    return sq_length(dims_, [&](int axis) {
      return near_gap(boxes.low(axis), boxes.high(axis), low(axis), high(axis));
    });
  }

  // A lower bound for each query, over one child.
  GTSOPS_INLINE Vec<T> sq_gap_to(const Boxes<T>& boxes, int child) const {
    return sq_length(dims_, [&](int axis) {
      const Vec<T>& query = (*this)[axis];
      return near_gap<Vec<T>>(boxes.low(axis)[child], boxes.high(axis)[child], query, query);
    });
  }

  GTSOPS_INLINE Vec<T> sq_gap_from_middle(const Boxes<T>& boxes) const {
    return sq_length(dims_, [&](int axis) {
      const Vec<T> middle = low(axis) * T(0.5) + high(axis) * T(0.5);
      return near_gap(boxes.low(axis), boxes.high(axis), middle, middle);
    });
  }

 private:
  GTSOPS_INLINE const Vec<T>& low(int axis) const { return values_[3 * axis + 1]; }
  GTSOPS_INLINE const Vec<T>& high(int axis) const { return values_[3 * axis + 2]; }

  Dims dims_;
  Buffer<Vec<T>> values_;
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
