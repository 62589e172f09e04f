// Inverse-distance weights for the rows of a search, and their gradient. Both work a row at a time.
#pragma once

#include "common/device.h"
#include "common/view.h"

namespace gtsops {

// Weights in proportion to distance^-power that sum to one; zero for padding. They are formed from
// ratios to the nearest distance, so no scale overflows them. If that distance is zero or infinite,
// the slots that equal it share the weight.
template <class T>
struct InverseDistance {
  View<const int64_t> index;
  View<const T> sq_distance;  // Ascending in each row.
  double power;
  View<T> out;

  GTSOPS_INLINE void operator()(int64_t row) const {
    const T* const sq = sq_distance[row];
    T total = 0;
    for (int64_t slot = 0; slot < out.width; ++slot) {
      const T ratio = index[row][slot] < 0 ? T(0) : sq[slot] == sq[0] ? T(1) : sq[0] / sq[slot];
      const T weight = power == 2 ? ratio : power == 1 ? root(ratio) : T(pow(ratio, T(power / 2)));
      total += out[row][slot] = weight;
    }
    for (int64_t slot = 0; total > 0 && slot < out.width; ++slot) out[row][slot] /= total;
  }
};

// The gradient of the squared distances. It is zero in a row with a coincident point.
template <class T>
struct InverseDistanceGradient {
  View<const T> sq_distance;
  View<const T> weights;
  View<const T> grad_weights;
  double power;
  View<T> out;

  GTSOPS_INLINE void operator()(int64_t row) const {
    const T *const sq = sq_distance[row], *const weight = weights[row],
                   *const grad = grad_weights[row];
    // Relative to the nearest, whose weight may be almost one: the plain mean would cancel.
    T mean = 0;
    for (int64_t slot = 1; slot < out.width; ++slot) mean += weight[slot] * (grad[slot] - grad[0]);
    for (int64_t slot = 0; slot < out.width; ++slot) {
      const bool moves = sq[0] > 0 && weight[slot] > 0;
      out[row][slot] =
          moves ? T(power / 2) * weight[slot] * (mean - (grad[slot] - grad[0])) / sq[slot] : T(0);
    }
  }
};

template <class T, CpuLevel Level>
void run(const InverseDistance<T>&, Cpu<Level>);
template <class T>
void run(const InverseDistance<T>&, const Cuda&);

template <class T, CpuLevel Level>
void run(const InverseDistanceGradient<T>&, Cpu<Level>);
template <class T>
void run(const InverseDistanceGradient<T>&, const Cuda&);

}  // namespace gtsops
