// Vectors in space, over doubles, vectors of doubles, or exact integers.
#pragma once

#include "common/portable.h"

namespace gtsops {

template <class T>
struct Vector3 {
  T x[3];

  template <class Component>
  static GTSOPS_INLINE Vector3 of(Component component) {
    return {{component(0), component(1), component(2)}};
  }
  static GTSOPS_INLINE Vector3 zero() { return {{T(0), T(0), T(0)}}; }

  GTSOPS_INLINE T& operator[](int axis) { return x[axis]; }
  GTSOPS_INLINE const T& operator[](int axis) const { return x[axis]; }

  friend GTSOPS_INLINE Vector3 operator+(const Vector3& a, const Vector3& b) {
    return {{a[0] + b[0], a[1] + b[1], a[2] + b[2]}};
  }
  friend GTSOPS_INLINE Vector3 operator-(const Vector3& a, const Vector3& b) {
    return {{a[0] - b[0], a[1] - b[1], a[2] - b[2]}};
  }
  friend GTSOPS_INLINE Vector3 operator*(const Vector3& a, const T& factor) {
    return {{a[0] * factor, a[1] * factor, a[2] * factor}};
  }
  friend GTSOPS_INLINE T dot(const Vector3& a, const Vector3& b) {
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
  }
  friend GTSOPS_INLINE Vector3 cross(const Vector3& a, const Vector3& b) {
    return {{a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]}};
  }
};

}  // namespace gtsops
