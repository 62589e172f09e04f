// The 9-D descriptor of Srivastava and Sharma, and its gradient.
#pragma once

#include "geometry/quadric.h"

namespace gtsops {

// A given normal at unit length; a zero one stays zero.
template <class Real>
struct UnitNormal {
  Vector3<Real> direction;
  Real inverse_length;

  GTSOPS_INLINE explicit UnitNormal(const Vector3<Real>& given) {
    const Real size = largest(given), coarse = Real(1) / size;
    const Real inverse = coarse / root(dot(given * coarse, given * coarse));
    inverse_length = select(size == Real(0), Real(0), inverse);
    direction = given * inverse_length;
  }
};

template <class Rows, class Real = typename Rows::Real>
GTSOPS_INLINE Real inverse_count_of_others(const Rows& rows) {
  Real count = 0;
  for (int64_t slot = 0; slot < rows.slots(); ++slot) {
    count = count + select(rows.member(slot).other, Real(1), Real(0));
  }
  return Real(1) / greater(count, Real(1));
}

template <class T>
struct Descriptor {
  View<const T> normals;
  View<T> out;  // Position, normal, alpha, beta, gamma.

  template <class Rows, class Real = typename Rows::Real>
  GTSOPS_INLINE void operator()(const Patch<Rows>& patch) const {
    const Rows& rows = patch.rows;
    const Vector3<Real> normal = UnitNormal<Real>(patch.read(normals, 0)).direction;
    Real alpha = 0, beta = 0;
    for (int64_t slot = 0; slot < rows.slots(); ++slot) {
      const Vector3<Real> offset = patch.member(slot).offset;
      const Real height = dot(offset, normal);
      const Vector3<Real> aside = offset - normal * height;
      alpha = alpha + root(dot(aside, aside));
      beta = beta + height;
    }
    const Real mean = inverse_count_of_others(rows) * patch.unit;
    patch.write(out, 0, rows.centre);
    patch.write(out, 3, normal);
    patch.write(out, 6, {{alpha * mean, beta * mean, Real(0.5)}});

    const Quadric<Real> quadric(patch, normal);
    const Real sum = quadric.sum(), difference = quadric.difference();
    rows.for_each_row([&](int lane, int64_t row) {
      if (!((quadric.curved & rows.real) >> lane & 1)) return;
      out[row][8] = T(0.5 - atan2(in_lane(sum, lane), in_lane(difference, lane)) / M_PI);
    });
  }
};

template <class T>
struct DescriptorGradient {
  View<const T> normals;
  View<const T> grad_out;
  View<T> grad_normals;
  PointTerms<T> terms;

  template <class Rows, class Real = typename Rows::Real>
  GTSOPS_INLINE void operator()(const Patch<Rows>& patch) const {
    const Rows& rows = patch.rows;
    const UnitNormal<Real> unit(patch.read(normals, 0));
    const Vector3<Real>& normal = unit.direction;
    const Vector3<Real> for_shape = patch.read(grad_out, 6);
    const Real mean = inverse_count_of_others(rows);
    Quadric<Real> quadric(patch, normal);
    quadric.set_angle_gradient(for_shape[2] * patch.inverse_unit * (-1 / M_PI));

    Vector3<Real> for_centre = patch.read(grad_out, 0), for_normal = patch.read(grad_out, 3);
    for (int64_t slot = 0; slot < rows.slots(); ++slot) {
      const Member<Real> member = patch.member(slot);
      const Real height = dot(member.offset, normal);
      const Vector3<Real> aside = member.offset - normal * height;
      const Real alpha = root(dot(aside, aside));
      const Real for_aside = select(alpha > Real(0), for_shape[0] / alpha, Real(0));
      const Vector3<Real> pull =
          select(member.other,
                 (aside * for_aside + normal * for_shape[1]) * mean + quadric.pull(member.offset),
                 Vector3<Real>::zero());
      terms.write(rows, slot, member.other, pull);
      for_centre = for_centre - pull;
      // Tilting the normal is tilting every offset the other way.
      for_normal = for_normal + (member.offset * dot(pull, normal) - pull * height) * patch.unit;
    }
    terms.write(rows, rows.slots(), rows.real, for_centre);
    patch.write(grad_normals, 0,
                (for_normal - normal * dot(for_normal, normal)) * unit.inverse_length);
  }
};

}  // namespace gtsops
