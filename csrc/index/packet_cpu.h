// Searches walk the tree for a whole leaf of queries at once, a query a lane.
#pragma once

#include <optional>

#include "index/tree_cpu.h"

namespace gtsops::GTSOPS_LEVEL {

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
        GTSOPS_UNROLL for (int i = 0; i < kTogether; ++i)
            function(leaf.index[first + i], distances.each[i]);
      }
    };
    if constexpr (std::is_same_v<Dims, ThreeDims>) {
      measure_from(
          std::array<Vec<T>, 3>{(*this)[0], (*this)[1], (*this)[2]});  // Held in registers.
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

// Calls `worker(tree, tree of the queries, leaf of the queries)` on every leaf, and `absent(row)`
// on the rows that are in none. `search` has `clouds`, `queries` and `self_query`.
template <class T, class Search, class Absent, class MakeWorker>
void for_each_packet(const Search& search, int threads, Absent absent, MakeWorker make_worker) {
  constexpr int kLeavesPerTask = 8;  // About 10 us.
  const Forest<T> forest(search.clouds, threads, &search.queries.batch);
  std::optional<Forest<T>> separate;
  const Forest<T>& queries =
      search.self_query ? forest : separate.emplace(search.queries, threads, &search.clouds.batch);
  queries.for_each_absent_row(absent);
  queries.for_each_leaf(threads, kLeavesPerTask, [&] {
    return [&, worker = make_worker()](const Tree<T>& own, int32_t leaf) mutable {
      worker(forest[own.span.cloud], own, leaf);
    };
  });
}

}  // namespace gtsops::GTSOPS_LEVEL
