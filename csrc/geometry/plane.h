// The principal axes of a patch.
#pragma once

#include "geometry/patch.h"

namespace gtsops {

template <class Real>
struct PrincipalAxes {
  Real count;
  Vector3<Real> mean;
  Real scatter;           // The sum of squared distances from the mean.
  Real share[3];          // Of the scatter along each axis, ascending; zero if there is none.
  Vector3<Real> axis[3];  // So the first is the normal.

  // Shares closer than this are equal, and leave their axes undetermined.
  static constexpr double kTie = 0x1p-32;

  // Of the members in the first `slots` slots.
  template <class Rows>
  GTSOPS_INLINE PrincipalAxes(const Patch<Rows>& patch, int64_t slots)
      : count(0), mean(Vector3<Real>::zero()) {
    for (int64_t slot = 0; slot < slots; ++slot) {
      const Member<Real> member = patch.member(slot);
      count = count + select(member.present, Real(1), Real(0));
      mean = mean + member.offset;
    }
    mean = mean * (Real(1) / greater(count, Real(1)));

    // Jacobi's method finds exact zeros where closed forms do not. mixed[a] is the entry that is in
    // neither row nor column a.
    Real mixed[3];
    for (int a = 0; a < 3; ++a) share[a] = mixed[a] = Real(0);
    for (int64_t slot = 0; slot < slots; ++slot) {
      const Member<Real> member = patch.member(slot);
      const Vector3<Real> y = select(member.present, member.offset - mean, Vector3<Real>::zero());
      for (int a = 0; a < 3; ++a) {
        share[a] = share[a] + y[a] * y[a];
        mixed[a] = mixed[a] + y[(a + 1) % 3] * y[(a + 2) % 3];
      }
    }
    scatter = share[0] + share[1] + share[2];
    const Real inverse = Real(1) / greater(scatter, Real(0x1p-1000));
    for (int a = 0; a < 3; ++a) {
      share[a] = share[a] * inverse;
      mixed[a] = mixed[a] * inverse;
      axis[a] = Vector3<Real>::of([&](int b) { return Real(a == b); });
    }
    for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
      const unsigned first = rotate<0>(mixed), second = rotate<1>(mixed);
      if (!(first | second | rotate<2>(mixed))) break;
    }
    // Among equals z comes first, so that a lone point faces up.
    order(0, 2, share[2] <= share[0]);
    order(0, 1, share[1] < share[0]);
    order(1, 2, share[2] < share[1]);
  }

 private:
  static constexpr int kMostSweeps = 12;  // Four or five do.

  // Clears mixed[R]. Lanes where it is negligible are unchanged, whatever the others need.
  template <int R>
  GTSOPS_INLINE unsigned rotate(Real (&mixed)[3]) {
    constexpr int P = (R + 1) % 3, Q = (R + 2) % 3;
    const unsigned turns = magnitude(mixed[R]) > Real(0x1p-56);
    if (!turns) return 0;
    const Real gap = share[Q] - share[P], twice = mixed[R] + mixed[R];
    const Real span = root(gap * gap + twice * twice);
    const Real tangent =
        select(turns, twice / select(gap < Real(0), gap - span, gap + span), Real(0));
    const Real cosine = Real(1) / root(tangent * tangent + 1), sine = tangent * cosine;
    share[P] = share[P] - tangent * mixed[R];
    share[Q] = share[Q] + tangent * mixed[R];
    mixed[R] = select(turns, Real(0), mixed[R]);
    turn(mixed[Q], mixed[P], cosine, sine);
    turn(axis[P], axis[Q], cosine, sine);
    return turns;
  }

  template <class Value>
  static GTSOPS_INLINE void turn(Value& p, Value& q, const Real& cosine, const Real& sine) {
    const Value turned = p * cosine - q * sine;
    q = p * sine + q * cosine;
    p = turned;
  }

  GTSOPS_INLINE void order(int a, int b, unsigned swap) {
    const Real first_share = share[a];
    const Vector3<Real> first_axis = axis[a];
    share[a] = select(swap, share[b], first_share);
    share[b] = select(swap, first_share, share[b]);
    axis[a] = select(swap, axis[b], first_axis);
    axis[b] = select(swap, first_axis, axis[b]);
  }
};

}  // namespace gtsops
