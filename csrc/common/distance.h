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

template <class Function>
void with_dims(int dims, Function function) {
  dims == 3 ? function(ThreeDims{}) : function(dims);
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
  return sum_over_axes(dims, [&](int axis) {
    const auto value = component(axis);
    return value * value;
  });
}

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
