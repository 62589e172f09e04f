// What normals face away from, unless a viewpoint is given.
#pragma once

#include "common/vector3.h"
#include "common/view.h"

namespace gtsops {

// The mean of each cloud's finite points.
template <class T>
struct Centroids {
  Clouds<T> clouds;
  View<double> out;

  // `total(value)` sums over all the workers of a cloud, which take every `step`-th point.
  template <class Total>
  GTSOPS_INLINE Vector3<double> of(const Span& span, int first, int step, Total total) const {
    Vector3<double> mean = Vector3<double>::zero();
    // The second pass removes what a large offset cost the first.
    for (int pass = 0; pass < 2; ++pass) {
      Vector3<double> sum = Vector3<double>::zero();
      double count = 0;
      for (int64_t i = first; i < span.size; i += step) {
        const T* const point = clouds.points[span.start + i];
        if (!all_finite(point, 3)) continue;
        sum = sum + (Vector3<double>{{point[0], point[1], point[2]}} - mean);
        ++count;
      }
      count = greater(total(count), 1.0);
      for (int a = 0; a < 3; ++a) mean[a] += total(sum[a]) / count;
    }
    return mean;
  }
};

}  // namespace gtsops
