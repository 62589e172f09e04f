// A patch is a point and the neighbours that an index lists for it.
//
// The mathematics in this folder is written once, in float64, over `Real`: a double on the GPU,
// where a thread has a patch, and a vector on the CPU, where a lane has. Tests give a mask with a
// bit a lane. Both devices do the same correctly rounded operations in the same order.
#pragma once

#include "common/distance.h"
#include "common/vector3.h"
#include "common/view.h"

namespace gtsops {

GTSOPS_INLINE double in_lane(double value, int) { return value; }

template <class Real>
GTSOPS_INLINE Vector3<Real> select(unsigned mask, const Vector3<Real>& a, const Vector3<Real>& b) {
  return {{select(mask, a[0], b[0]), select(mask, a[1], b[1]), select(mask, a[2], b[2])}};
}

template <class Real>
GTSOPS_INLINE Real largest(const Vector3<Real>& v) {
  return greater(greater(magnitude(v[0]), magnitude(v[1])), magnitude(v[2]));
}

// One slot of a patch.
template <class Real>
struct Member {
  Vector3<Real> offset;  // From the centre; zero unless present.
  unsigned present;      // Not padding, and both points are finite.
  unsigned other;        // Present, and not the centre itself.
};

// `work(patch)` runs on every row.
template <class T, class Work>
struct OnPatches {
  Clouds<T> clouds;
  View<const int64_t> index;
  Work work;

  // The neighbour's row; the centre's own for padding; -1 if the index is out of range.
  GTSOPS_INLINE int64_t member_row(const Span& span, int64_t row, int64_t slot) const {
    if (row - span.start >= span.size || index[row][slot] == -1) return row;
    return span.row_of(index[row][slot]);
  }
};

// `Rows` is a device's access to the patches of its lanes:
//
//   Real, Input                        the lane type, and the points' own
//   span, slots()
//   centre, real                       the point, and the lanes where it is finite and not padding
//   Member<Real> member(slot)
//   int64_t member_row(lane, slot)
//   for_each_row(function(lane, row))
//   Real read(view, column)            from each lane's row
//
// A Patch adds a unit of length in which no power of an offset overflows or underflows.
template <class Rows>
struct Patch {
  using Real = typename Rows::Real;

  const Rows& rows;
  Real unit, inverse_unit;
  Real noise;  // In units: how far rounding may have moved a point.

  GTSOPS_INLINE explicit Patch(const Rows& rows) : rows(rows), unit(kLeastUnit) {
    for (int64_t slot = 0; slot < rows.slots(); ++slot) {
      unit = greater(largest(rows.member(slot).offset), unit);
    }
    inverse_unit = Real(1) / unit;
    noise = (largest(rows.centre) * inverse_unit + 1) * kEpsilon + kOwnRounding;
  }

  GTSOPS_INLINE Member<Real> member(int64_t slot) const {
    Member<Real> scaled = rows.member(slot);
    scaled.offset = scaled.offset * inverse_unit;
    return scaled;
  }

  GTSOPS_INLINE Vector3<Real> read(const View<const typename Rows::Input>& view, int first) const {
    return Vector3<Real>::of([&](int axis) { return rows.read(view, first + axis); });
  }

  // Rows that are not real get zero.
  template <class T>
  GTSOPS_INLINE void write(const View<T>& view, int first, const Vector3<Real>& value) const {
    const Vector3<Real> kept = select(rows.real, value, Vector3<Real>::zero());
    rows.for_each_row([&](int lane, int64_t row) {
      for (int axis = 0; axis < 3; ++axis) view[row][first + axis] = T(in_lane(kept[axis], lane));
    });
  }

  static constexpr double kEpsilon = std::numeric_limits<typename Rows::Input>::epsilon();

 private:
  static constexpr double kLeastUnit = std::numeric_limits<double>::min();
  static constexpr double kOwnRounding = 0x1p-32;  // A generous bound on that of the fits.
};

// The gradient of the points as terms for `Ungroup` to add up: each patch has one for each slot,
// and a last for its centre.
template <class T>
struct PointTerms {
  View<int64_t> index;  // (rows, k + 1)
  View<T> values;       // (rows * (k + 1), 3)

  template <class Rows>
  GTSOPS_INLINE void write(const Rows& lanes, int64_t slot, unsigned counts,
                           const Vector3<typename Rows::Real>& term) const {
    lanes.for_each_row([&](int lane, int64_t row) {
      const int64_t point = slot < lanes.slots() ? lanes.member_row(lane, slot) : row;
      index[row][slot] = counts >> lane & 1 ? point - lanes.span.start + lanes.span.base : -1;
      for (int axis = 0; axis < 3; ++axis) {
        values[row * index.width + slot][axis] = T(in_lane(term[axis], lane));
      }
    });
  }
};

}  // namespace gtsops
