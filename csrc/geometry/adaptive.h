// Adaptive neighbourhoods (Zhang, Wang and Zha): contract to a flat set, then expand along it.
#pragma once

#include "geometry/plane.h"

namespace gtsops {

// The patches list the nearest other points in order. `out` gets those that are kept, then -1.
struct Adaptive {
  int64_t min_k;
  double eta;
  View<int64_t> out;

  template <class Rows, class Real = typename Rows::Real>
  GTSOPS_INLINE void operator()(const Patch<Rows>& patch) const {
    using Axes = PrincipalAxes<Real>;
    const Rows& rows = patch.rows;
    const int64_t k = rows.slots();

    // s3 / sqrt(s1^2 + s2^2) rises with the least share, and is eta where that is `flat`. Exact
    // ties, which grids are full of, are not left to rounding.
    const double flat = 1 - 1 / (1 + eta * eta) - Axes::kTie;
    Axes best(patch, k);
    Real kept = double(k);
    for (int64_t size = k - 1; size >= min_k; --size) {
      const unsigned looking = rows.real & (best.share[0] >= Real(flat));
      if (!looking) break;
      const Axes axes(patch, size);
      const unsigned better =
          looking & ((axes.share[0] < Real(flat)) | (axes.share[0] < best.share[0] - Axes::kTie));
      kept = select(better, Real(double(size)), kept);
      best.mean = select(better, axes.mean, best.mean);
      for (int a = 0; a < 3; ++a) {
        best.share[a] = select(better, axes.share[a], best.share[a]);
        best.axis[a] = select(better, axes.axis[a], best.axis[a]);
      }
    }

    Real filled = 0;
    for (int64_t slot = 0; slot < k; ++slot) {
      const Member<Real> member = patch.member(slot);
      // Where several planes fit equally, as around a line, a point must be near them all.
      Real off = 0, all = 0;
      for (int a = 0; a < 3; ++a) {
        const Real along = dot(member.offset - best.mean, best.axis[a]);
        off = off + select(best.share[a] <= best.share[0] + Axes::kTie, along * along, Real(0));
        all = all + along * along;
      }
      const unsigned stays =
          member.present & ((Real(double(slot)) < kept) | (off <= all * (flat + 2 * Axes::kTie)));
      rows.for_each_row([&](int lane, int64_t row) {
        out[row][slot] = -1;
        const int64_t point = rows.member_row(lane, slot) - rows.span.start + rows.span.base;
        out[row][int64_t(in_lane(filled, lane))] = stays >> lane & 1 ? point : -1;
      });
      filled = filled + select(stays, Real(1), Real(0));
    }
  }
};

}  // namespace gtsops
