// Points as the screen multiplies them. See margins.h.
#pragma once

#include "common/cpu/memory.h"
#include "common/cpu/per_group.h"
#include "common/cpu/vec.h"
#include "screen/margins.h"

namespace gtsops::GTSOPS_LEVEL {

// A rounded point is 16-bit integers times a unit of its own. Processors multiply those twice as
// fast as floats, and add them exactly.
struct Rounded {
  Norm norm;
  float unit;
};

// One cloud's centred and rounded points, transposed in panels for the matrix product.
template <class T>
class Panels {
 public:
  static constexpr int kWidth = 4 * kLanes;
  // Of a rounded point in its unit, so that no product overflows.
  static constexpr float kLength = 32000;

  Panels(const Clouds<T>& clouds, int64_t cloud, int threads);

  // Writes `dims` integers.
  Rounded round(const T* point, int16_t* out) const;

  const T* points;
  int dims, pairs;
  Margins margins;
  int32_t size = 0;  // Finite points.
  int32_t columns;   // All the points, in whole panels.
  Buffer<T> centre;
  Buffer<int32_t> values;  // [panel][pair of axes][column]
  Buffer<float> low, width, unit;
};

template <class T>
GTSOPS_INLINE Rounded Panels<T>::round(const T* point, int16_t* __restrict out) const {
  const T* const middle = centre.data();
  const auto centred = [&](int axis) { return float(point[axis] - middle[axis]); };
  float rough = 0;
#pragma omp simd reduction(+ : rough)
  for (int axis = 0; axis < dims; ++axis) rough += centred(axis) * centred(axis);
  if (!Norm::is_tame(rough)) return {all_finite(point, dims) ? Norm::wild() : Norm::absent(), 0};
  if (rough < Margins::kLeastSqNorm) return {margins.of(0), 0};

  const float scale = kLength / root(rough), step = 1 / scale;
  int32_t sq_length = 0;
  for (int axis = 0; axis < dims; ++axis) {
    // This sum leaves the nearest integer in the low bits.
    out[axis] = int16_t(bit_cast<int32_t>(centred(axis) * scale + 0x1.8p23f));
    sq_length += out[axis] * out[axis];
  }
  return {margins.of(float(sq_length) * step * step), step};
}

template <class T>
PerGroup<Panels<T>> panels_of(const Clouds<T>& clouds, int threads) {
  constexpr int64_t kMostValuesUnshared = 1 << 19;
  const Batch& batch = clouds.batch;
  const bool shared = batch.rows * clouds.dims() > batch.clouds * kMostValuesUnshared;
  const int builders = shared && batch.clouds == 1 ? threads : 1;
  return {batch.clouds, shared, threads,
          [&, builders](int64_t cloud) { return Panels<T>(clouds, cloud, builders); }};
}

}  // namespace gtsops::GTSOPS_LEVEL
