// The points strictly within a radius of each query.
#pragma once

#include "knn/op.h"

namespace gtsops {

template <class T>
struct Balls {
  Clouds<T> clouds;
  Clouds<T> queries;
  bool self_query;    // The queries are the clouds themselves.
  bool include_self;  // Matters only in a self query.
  double radius;      // Positive, and possibly infinite.

  GTSOPS_INLINE bool skips_self() const { return self_query && !include_self; }

  // The greatest squared distance in a ball. The radius is squared as a distance is, so a point
  // that lies exactly that far along an axis is outside. A distance of zero is always inside.
  T sq_reach() const {
    if (radius == kInfinity<double>) return kInfinity<T>;
    return std::nextafter(T(radius) * T(radius), T(0));
  }
};

// Fills each row with the nearest points of its ball, as `Knn` does, or with those of lowest index,
// in ascending order.
template <class T>
struct RadiusSearch : Balls<T> {
  bool by_index;
  Neighbors<T> out;

  Knn<T> as_knn() const {
    Knn<T> knn{this->clouds, this->queries, this->self_query, this->include_self, out};
    knn.sq_reach = this->sq_reach();
    return knn;
  }
};

// Writes the number of points in each query's ball; zero for a row that takes no part.
template <class T>
struct RadiusCount : Balls<T> {
  View<int64_t> counts;
};

template <class T, CpuLevel Level>
void run(const RadiusSearch<T>&, Cpu<Level>);
template <class T>
void run(const RadiusSearch<T>&, const Cuda&);

template <class T, CpuLevel Level>
void run(const RadiusCount<T>&, Cpu<Level>);
template <class T>
void run(const RadiusCount<T>&, const Cuda&);

}  // namespace gtsops
