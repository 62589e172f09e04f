// Vectors in space, over doubles or exact integers.
#pragma once

#include "common/portable.h"

namespace gtsops::surface {

template <class T>
struct Vector3 {
  T components[3];

  GTSOPS_INLINE T& operator[](int axis) { return components[axis]; }
  GTSOPS_INLINE const T& operator[](int axis) const { return components[axis]; }

  friend GTSOPS_INLINE Vector3 operator+(const Vector3& a, const Vector3& b) {
    return {a[0] + b[0], a[1] + b[1], a[2] + b[2]};
  }
  friend GTSOPS_INLINE Vector3 operator-(const Vector3& a, const Vector3& b) {
    return {a[0] - b[0], a[1] - b[1], a[2] - b[2]};
  }
  friend GTSOPS_INLINE Vector3 operator*(const Vector3& a, const T& factor) {
    return {a[0] * factor, a[1] * factor, a[2] * factor};
  }
  friend GTSOPS_INLINE T dot(const Vector3& a, const Vector3& b) {
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
  }
  friend GTSOPS_INLINE Vector3 cross(const Vector3& a, const Vector3& b) {
    return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
  }
};

using Point = Vector3<double>;

GTSOPS_INLINE Point unit(const Point& vector) { return vector * (1 / root(dot(vector, vector))); }

}  // namespace gtsops::surface
