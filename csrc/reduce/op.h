// The maximum, minimum, sum or mean of each row's neighbours, without their copies.
#pragma once

#include "common/device.h"
#include "common/view.h"

namespace gtsops {

// In the order of gtsops._reduce.REDUCTIONS.
enum Reduction { kMax, kMin, kSum, kMean };

// A term is a neighbour's feature, times the weight of its slot if there are weights. The mean
// divides by the number of neighbours. Padding rows, and rows of only -1, have no terms.
template <class T>
struct Terms {
  Clouds<T> features;
  Batch queries;  // The rows of `index`.
  View<const int64_t> index;
  View<const T> weights;  // Shaped as `index`, or empty.
  int reduction;

  GTSOPS_INLINE bool weighted() const { return weights.width > 0; }
  GTSOPS_INLINE bool picks_one() const { return reduction == kMax || reduction == kMin; }
};

// Whether a later term replaces the extreme so far: ties keep the first, and so does NaN, which
// beats every number. For scalars and for the compiler's vectors.
template <bool Max, class V>
GTSOPS_INLINE auto beats(V term, V best) {
  const auto better_or_nan = !(Max ? term <= best : term >= best);
  return better_or_nan & (best == best);
}

// A row with no terms gives zero.
template <class T>
struct Reduce : Terms<T> {
  View<T> out;
};

// Overwrites those of the two gradients that are not empty. The term that gave an extreme is found
// again, so that the forward pass saves nothing. Every sum has a fixed order.
template <class T>
struct ReduceGradient : Terms<T> {
  View<const T> grad_out;
  View<T> grad_features;
  View<T> grad_weights;
};

template <class T, CpuLevel Level>
void run(const Reduce<T>&, Cpu<Level>);
template <class T>
void run(const Reduce<T>&, const Cuda&);

template <class T, CpuLevel Level>
void run(const ReduceGradient<T>&, Cpu<Level>);
template <class T>
void run(const ReduceGradient<T>&, const Cuda&);

}  // namespace gtsops
