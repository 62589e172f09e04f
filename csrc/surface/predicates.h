// Exact signs of the two determinants that define a Delaunay triangulation.
//
// Each is computed in doubles first, and again in integers if it is within its rounding error.
// Coordinates must be less than 4 in magnitude, so that nothing overflows.
#pragma once

#include "surface/point.h"

namespace gtsops::surface {

template <class T>
GTSOPS_INLINE T triple_product(const Vector3<T>& a, const Vector3<T>& b, const Vector3<T>& c) {
  return dot(a, cross(b, c));
}

// Positive if the origin is inside the sphere through the positively oriented a, b, c and d.
template <class T>
GTSOPS_INLINE T lifted_determinant(const Vector3<T>& a, const Vector3<T>& b, const Vector3<T>& c,
                                   const Vector3<T>& d) {
  const Vector3<T> ab = cross(a, b), cd = cross(c, d);
  return (dot(a, a) * dot(b, cd) - dot(b, b) * dot(a, cd)) +
         (dot(c, c) * dot(d, ab) - dot(d, d) * dot(c, ab));
}

int exact_orientation(const Point& a, const Point& b, const Point& c, const Point& d);
int exact_side_of_sphere(const Point& a, const Point& b, const Point& c, const Point& d,
                         const Point& query);

// Bounds any product of an x, a y and a z of these vectors.
template <class... Points>
GTSOPS_INLINE double largest_term(const Points&... vectors) {
  Point largest{};
  for (int axis = 0; axis < 3; ++axis) {
    ((largest[axis] = greater(largest[axis], std::abs(vectors[axis]))), ...);
  }
  return largest[0] * largest[1] * largest[2];
}

// More than all that underflow can add to a determinant's error.
inline constexpr double kUnderflow = std::numeric_limits<double>::min();

// Positive if d is on the side of the triangle abc from which that runs anticlockwise.
GTSOPS_INLINE int orientation(const Point& a, const Point& b, const Point& c, const Point& d) {
  const Point u = b - a, v = c - a, w = d - a;
  const double value = triple_product(u, v, w);
  // 6 terms, each rounded at most 8 times, by 2^-53.
  if (std::abs(value) > 0x1p-47 * largest_term(u, v, w) + kUnderflow) return value > 0 ? 1 : -1;
  return exact_orientation(a, b, c, d);
}

// Positive if the query is inside the sphere through the positively oriented a, b, c and d.
GTSOPS_INLINE int side_of_sphere(const Point& a, const Point& b, const Point& c, const Point& d,
                                 const Point& query) {
  const Point t = a - query, u = b - query, v = c - query, w = d - query;
  const double value = lifted_determinant(t, u, v, w);
  const double lift = greater(greater(dot(t, t), dot(u, u)), greater(dot(v, v), dot(w, w)));
  // 24 terms, each rounded at most 16 times, by 2^-53.
  const double error = 0x1p-44 * largest_term(t, u, v, w) * lift + kUnderflow;
  if (std::abs(value) > error) return value > 0 ? 1 : -1;
  return exact_side_of_sphere(a, b, c, d, query);
}

}  // namespace gtsops::surface
