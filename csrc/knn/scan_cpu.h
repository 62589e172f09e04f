// The nearest points of a lone query, which cannot repay indexing or rounding its cloud.
//
// With many axes, a point is dropped as soon as a partial sum rules it out, often unread for the
// most part. The terms are the distance's own, so only their order needs a margin.
#pragma once

#include <algorithm>
#include <limits>
#include <vector>

#include "common/cpu/vec.h"
#include "common/distance.h"

namespace gtsops::GTSOPS_LEVEL {

// Squared distance, then index, which is the order of a search.
template <class T>
using Candidate = std::pair<T, int32_t>;

// The `count` nearest finite points among rows [begin, end), in no order.
template <class T, class Dims>
std::vector<Candidate<T>> scan_for_nearest(const T* points, Dims dims, int32_t begin, int32_t end,
                                           const T* query, int32_t count) {
  const T margin = 1 + 4 * dims * std::numeric_limits<T>::epsilon();
  std::vector<Candidate<T>> heap;
  T limit = kInfinity<T>;
  const auto is_beyond_limit = [&](const T* point) {
    Vec<T> sums(0);
    // Looks after 16 axes, and then each time that their number has doubled.
    for (int axis = 0, look = kLanes; axis + kLanes <= dims; look *= 2) {
      for (; axis + kLanes <= std::min<int>(look, dims); axis += kLanes) {
        const Vec<T> offset = Vec<T>::load(point + axis) - Vec<T>::load(query + axis);
        sums = sums + offset * offset;
      }
      if (sums.sum() > limit) return true;
    }
    return false;
  };
  for (int32_t i = begin; i < end && limit > 0; ++i) {
    const T* const point = points + int64_t{i} * dims;
    if (is_beyond_limit(point)) continue;
    const Candidate<T> next{sq_length(dims, [&](int axis) { return point[axis] - query[axis]; }),
                            i};
    if (next.first > limit) continue;
    if (!(next.first < kInfinity<T>) && !all_finite(point, dims)) continue;
    if (int32_t(heap.size()) == count) {
      if (next > heap.front()) continue;
      std::pop_heap(heap.begin(), heap.end());
      heap.pop_back();
    }
    heap.push_back(next);
    std::push_heap(heap.begin(), heap.end());
    if (int32_t(heap.size()) == count) limit = heap.front().first * margin;
  }
  return heap;
}

}  // namespace gtsops::GTSOPS_LEVEL
