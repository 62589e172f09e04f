// Exact k nearest neighbours, and the gradient of any search's squared distances.
#pragma once

#include "common/device.h"
#include "common/view.h"
#include "screen/margins.h"

namespace gtsops {

// Fills a row of `out` for each row of `queries`, from the cloud of the same number in `clouds`.
// Points that are not finite are nobody's neighbour; their rows, like padding rows, are padded.
template <class T>
struct Knn {
  Clouds<T> clouds;
  Clouds<T> queries;
  bool self_query;    // The queries are the clouds themselves.
  bool include_self;  // In a self query, a point is first in its own row, or else left out.
  Neighbors<T> out;
  bool manhattan = false;
  T sq_reach = kInfinity<T>;  // Points at a greater squared distance are left out.

  // How many of the nearest points a row is chosen from.
  int32_t ranks() const {
    return int32_t(lesser(out.k() + (self_query && !include_self), clouds.batch.longest));
  }
  bool is_screened() const { return !manhattan && prefers_screen(clouds); }
};

// Overwrites both gradients, given that of the distances from `queries` to `index`. Every sum
// has a fixed order.
template <class T>
struct DistanceGradient {
  Clouds<T> clouds;
  Clouds<T> queries;
  View<const int64_t> index;
  View<const T> grad_sq_distance;
  View<T> grad_points;
  View<T> grad_queries;
  bool manhattan;
};

template <class T, CpuLevel Level>
void run(const Knn<T>&, Cpu<Level>);
template <class T>
void run(const Knn<T>&, const Cuda&);

template <class T, CpuLevel Level>
void run(const DistanceGradient<T>&, Cpu<Level>);
template <class T>
void run(const DistanceGradient<T>&, const Cuda&);

}  // namespace gtsops
