// The arithmetic that orders neighbours, for scalars and vectors on either device.
//
// The build forbids fused multiply-add, so every device rounds alike. Rounding is monotone, so a
// bound summed in the same order as a distance is a true bound on that computed distance.
#pragma once

#include <type_traits>

#include "common/portable.h"

namespace gtsops {

// The number of axes: a constant where kernels are specialised for it, else a run-time value.
struct ThreeDims {
  GTSOPS_INLINE constexpr operator int() const { return 3; }
};

// Any number of axes, over which `sq_length` sums magnitudes. The bounds hold for that too.
struct Manhattan {
  int dims;

  GTSOPS_INLINE constexpr operator int() const { return dims; }
};

template <class Function>
void with_dims(int dims, Function function) {
  dims == 3 ? function(ThreeDims{}) : function(dims);
}

template <class Function>
void with_metric(int dims, bool manhattan, Function function) {
  manhattan ? function(Manhattan{dims}) : with_dims(dims, function);
}

// What an offset along one axis adds to a distance, and the derivative of that.
template <class Dims, class V>
GTSOPS_INLINE V distance_term(Dims, const V& offset) {
  if constexpr (std::is_same_v<Dims, Manhattan>) {
    return magnitude(offset);
  } else {
    return offset * offset;
  }
}
template <class T>
GTSOPS_INLINE T distance_slope(bool manhattan, T offset) {
  return manhattan ? sign_of(offset) : 2 * offset;
}

template <class Dims, class Term>
GTSOPS_INLINE auto sum_over_axes(Dims dims, Term term) {
  auto sum = term(0);
  if constexpr (std::is_same_v<Dims, ThreeDims>) {
    return sum + term(1) + term(2);
  } else {
    for (int axis = 1; axis < dims; ++axis) sum = sum + term(axis);
    return sum;
  }
}

template <class Dims, class Component>
GTSOPS_INLINE auto sq_length(Dims dims, Component component) {
  return sum_over_axes(dims, [&](int axis) { return distance_term(dims, component(axis)); });
}

template <class T>
struct Interval {
  T low, high;
};

// The least and the greatest separation of two intervals.
template <class V>
GTSOPS_INLINE V near_gap(V low, V high, V other_low, V other_high) {
  return greater(greater(low - other_high, other_low - high), V(0));
}
template <class V>
GTSOPS_INLINE V far_gap(V low, V high, V point) {
  return greater(high - point, point - low);
}

}  // namespace gtsops
