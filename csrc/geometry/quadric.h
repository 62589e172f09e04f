// A quadric height field over a patch's tangent plane, by least squares.
#pragma once

#include "geometry/patch.h"

namespace gtsops {

// The height along the normal is c . (1, u, v, uu, uv, vv), fitted to the centre and its others.
template <class Real>
class Quadric {
 public:
  static constexpr int kTerms = 6;

  // Lanes with a determined fit whose sag exceeds rounding. Elsewhere the rest is meaningless.
  unsigned curved;

  template <class Rows>
  GTSOPS_INLINE Quadric(const Patch<Rows>& patch, const Vector3<Real>& normal) : normal_(normal) {
    choose_tangents();
    GTSOPS_UNROLL for (int i = 0; i < kTerms; ++i) {
      c_[i] = Real(0);
      GTSOPS_UNROLL for (int j = 0; j <= i; ++j) lower(i, j) = Real(i == 0);
    }
    for (int64_t slot = 0; slot < patch.rows.slots(); ++slot) {
      const Member<Real> member = patch.member(slot);
      const Sample sample = sample_at(member.offset, select(member.other, Real(1), Real(0)));
      GTSOPS_UNROLL for (int i = 0; i < kTerms; ++i) {
        c_[i] = c_[i] + sample.term[i] * sample.height;
        GTSOPS_UNROLL for (int j = 0; j <= i; ++j) lower(i, j) =
            lower(i, j) + sample.term[i] * sample.term[j];
      }
    }
    const Real sq_noise = lower(0, 0) * patch.noise * patch.noise;
    curved = factor(sq_noise * 4 + lower(0, 0) * kLeastPivot);
    // Half solved, these are the heights' coordinates in an orthonormal basis: the last three are
    // what no plane explains.
    solve_lower(c_);
    curved &= c_[3] * c_[3] + c_[4] * c_[4] + c_[5] * c_[5] > sq_noise;
    solve_upper(c_);
  }

  // Half of k1 + k2 and of k1 - k2, for the Hessian's eigenvalues k1 >= k2.
  GTSOPS_INLINE Real sum() const { return c_[3] + c_[5]; }
  GTSOPS_INLINE Real difference() const {
    return root((c_[3] - c_[5]) * (c_[3] - c_[5]) + c_[4] * c_[4]);
  }

  // Prepares `pull` for a loss with this gradient in atan2(sum, difference). That has a corner at
  // an umbilic, where the difference's part is taken as zero.
  GTSOPS_INLINE void set_angle_gradient(const Real& gradient) {
    const Real s = sum(), d = difference(), scale = gradient / (s * s + d * d);
    const Real for_sum = scale * d,
               for_difference = select(d > Real(0), Real(0) - scale * s / d, Real(0));
    adjoint_[0] = adjoint_[1] = adjoint_[2] = Real(0);
    adjoint_[3] = for_sum + for_difference * (c_[3] - c_[5]);
    adjoint_[4] = for_difference * c_[4];
    adjoint_[5] = for_sum - for_difference * (c_[3] - c_[5]);
    solve_lower(adjoint_);
    solve_upper(adjoint_);
  }

  // The loss's gradient in one other point's offset.
  GTSOPS_INLINE Vector3<Real> pull(const Vector3<Real>& offset) const {
    const Sample sample = sample_at(offset, Real(1));
    Real residual = sample.height, for_height = 0, for_term[kTerms];
    GTSOPS_UNROLL for (int i = 0; i < kTerms; ++i) {
      residual = residual - sample.term[i] * c_[i];
      for_height = for_height + sample.term[i] * adjoint_[i];
    }
    GTSOPS_UNROLL for (int i = 1; i < kTerms; ++i) for_term[i] =
        residual * adjoint_[i] - for_height * c_[i];
    const Real u = sample.term[1], v = sample.term[2];
    const Vector3<Real> pull =
        tangents_[0] * (for_term[1] + for_term[3] * u * 2 + for_term[4] * v) +
        tangents_[1] * (for_term[2] + for_term[5] * v * 2 + for_term[4] * u) + normal_ * for_height;
    return select(curved, pull, Vector3<Real>::zero());
  }

 private:
  static constexpr double kLeastPivot = 0x1p-36;

  struct Sample {
    Real term[kTerms];
    Real height;
  };

  // The images of x and y under the reflection that swaps the normal with -z or +z.
  GTSOPS_INLINE void choose_tangents() {
    Vector3<Real> mirror = normal_;
    mirror[2] = mirror[2] + select(mirror[2] < Real(0), Real(-1), Real(1));
    const Real scale = Real(2) / dot(mirror, mirror);
    for (int t = 0; t < 2; ++t) {
      tangents_[t] =
          Vector3<Real>::of([&](int a) { return Real(a == t); }) - mirror * (mirror[t] * scale);
    }
  }

  GTSOPS_INLINE Sample sample_at(const Vector3<Real>& offset, const Real& one) const {
    const Real u = dot(offset, tangents_[0]), v = dot(offset, tangents_[1]);
    return {{one, u, v, u * u, u * v, v * v}, dot(offset, normal_)};
  }

  GTSOPS_INLINE Real& lower(int i, int j) { return lower_[i * (i + 1) / 2 + j]; }

  // Cholesky's factor, in place, with its diagonal inverted. Gives the lanes with sound pivots.
  GTSOPS_INLINE unsigned factor(const Real& least_pivot) {
    unsigned sound = ~0u;
    GTSOPS_UNROLL for (int i = 0; i < kTerms; ++i) {
      GTSOPS_UNROLL for (int j = 0; j <= i; ++j) {
        Real rest = lower(i, j);
        GTSOPS_UNROLL for (int m = 0; m < j; ++m) rest = rest - lower(i, m) * lower(j, m);
        if (j == i) sound &= rest > least_pivot;
        lower(i, j) = j < i ? rest * lower(j, j) : Real(1) / root(select(sound, rest, Real(1)));
      }
    }
    return sound;
  }

  GTSOPS_INLINE void solve_lower(Real (&x)[kTerms]) {
    GTSOPS_UNROLL for (int i = 0; i < kTerms; ++i) {
      GTSOPS_UNROLL for (int j = 0; j < i; ++j) x[i] = x[i] - lower(i, j) * x[j];
      x[i] = x[i] * lower(i, i);
    }
  }

  GTSOPS_INLINE void solve_upper(Real (&x)[kTerms]) {
    GTSOPS_UNROLL for (int i = kTerms - 1; i >= 0; --i) {
      GTSOPS_UNROLL for (int j = i + 1; j < kTerms; ++j) x[i] = x[i] - lower(j, i) * x[j];
      x[i] = x[i] * lower(i, i);
    }
  }

  Vector3<Real> normal_, tangents_[2];
  Real lower_[kTerms * (kTerms + 1) / 2];
  Real c_[kTerms], adjoint_[kTerms];
};

}  // namespace gtsops
