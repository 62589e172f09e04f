// Normals by principal components, and their gradient.
#pragma once

#include "geometry/plane.h"

namespace gtsops {

template <class T>
struct Normals {
  View<const double> anchors;  // (clouds, 3)
  bool towards;                // Normals face their cloud's anchor, or else away from it.
  View<T> out;

  template <class Rows, class Real = typename Rows::Real>
  GTSOPS_INLINE void operator()(const Patch<Rows>& patch) const {
    const PrincipalAxes<Real> axes(patch, patch.rows.slots());
    const Vector3<Real>& normal = axes.axis[0];
    const auto anchor =
        Vector3<Real>::of([&](int a) { return Real(anchors[patch.rows.span.cloud][a]); });
    const Vector3<Real> ray = towards ? anchor - patch.rows.centre : patch.rows.centre - anchor;

    // Rounding tilts a narrow patch the most. On a line it decides the normal altogether.
    const Real width = root(axes.share[1] * axes.scatter / axes.count);
    const Real tilt = lesser(patch.noise / width, Real(kMostTilt));
    const Real shift =
        (largest(patch.rows.centre) + largest(anchor) + patch.unit) * (2 * patch.kEpsilon);
    const Real facing = dot(normal, ray);

    // The first of the largest components, so that a diagonal plane has one sign throughout.
    const Real large = largest(normal) - lesser(tilt, Real(kMostTie));
    Real lead = normal[2];
    for (int a = 1; a >= 0; --a) lead = select(magnitude(normal[a]) >= large, normal[a], lead);

    const unsigned clear = magnitude(facing) > shift + (largest(ray) + patch.unit) * tilt;
    patch.write(out, 0,
                select(select(clear, facing, lead) < Real(0), normal.zero() - normal, normal));
  }

 private:
  static constexpr double kMostTilt = 0.125, kMostTie = 0x1p-10;
};

template <class T>
struct NormalGradient {
  View<const T> normals;
  View<const T> grad_normals;
  PointTerms<T> terms;

  // The normal turns towards each other axis by their covariance over the gap between their
  // variances. Where there is no gap the normal is arbitrary, and that term is taken as zero.
  template <class Rows, class Real = typename Rows::Real>
  GTSOPS_INLINE void operator()(const Patch<Rows>& patch) const {
    using Axes = PrincipalAxes<Real>;
    const Rows& rows = patch.rows;
    const Axes axes(patch, rows.slots());
    const Vector3<Real>& normal = axes.axis[0];
    const Real sign = select(dot(patch.read(normals, 0), normal) < Real(0), Real(-1), Real(1));
    const Vector3<Real> gradient = patch.read(grad_normals, 0) * sign;

    Vector3<Real> lever = Vector3<Real>::zero();
    for (int a = 1; a < 3; ++a) {
      const Real gap = axes.share[a] - axes.share[0];
      const Real rate = dot(gradient, axes.axis[a]) / (gap * axes.scatter) * patch.inverse_unit;
      lever = lever - axes.axis[a] * select(gap > Real(Axes::kTie), rate, Real(0));
    }
    for (int64_t slot = 0; slot < rows.slots(); ++slot) {
      const Member<Real> member = patch.member(slot);
      const Vector3<Real> y = member.offset - axes.mean;
      terms.write(rows, slot, member.present, normal * dot(lever, y) + lever * dot(normal, y));
    }
    terms.write(rows, rows.slots(), 0, lever);
  }
};

}  // namespace gtsops
