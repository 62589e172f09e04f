// With many axes, boxes prune little. A matrix product of centred, rounded points then screens all
// the pairs, and only the few that it cannot rule out are measured exactly.
//
// For rounded points p and q, let S be |p|^2 + |q|^2 - 2 p.q as computed, and n be |p|^2 + |q|^2.
// Rounding each by a share r of its length moves their distance d by e <= r (|p| + |q|), and
// 2 d e <= s d^2 + e^2 / s for any s. With s = 16 r, and up to one common factor, the squared
// distance that the search orders by lies between S - margin n and stretch (S + margin n).
#pragma once

#include "common/view.h"

namespace gtsops {

// Boxes win on large clouds with few axes, all the more as real data lie near a surface.
template <class T>
bool prefers_screen(const Clouds<T>& clouds) {
  constexpr int kFewestAxes = 8, kAlways = 32, kMostAxes = 65536;  // The margins assume the last.
  constexpr int kPointsWithNoAxes = 512, kAxesPerDoubling = 4;     // The size at which boxes win.
  const int dims = clouds.dims();
  if (dims < kFewestAxes || dims > kMostAxes) return false;
  return dims >= kAlways || clouds.batch.rows <= clouds.batch.clouds * kPointsWithNoAxes
                                                     << dims / kAxesPerDoubling;
}

// A median of samples, which neither an offset nor an outlier takes far from the cloud.
template <class T>
GTSOPS_INLINE T centre_along(int64_t axis, const View<const T>& points, const Span& span) {
  const auto sample = [&](int64_t i) {
    const T value = points[span.start + span.size * (2 * i + 1) / 18][axis];
    return all_finite(&value, 1) ? value : T(0);
  };
  const auto of_three = [&](int i) { return median(sample(i), sample(i + 3), sample(i + 6)); };
  return span.size > 0 ? median(of_three(0), of_three(1), of_three(2)) : T(0);
}

// A point's part in its scores. `low - 2 p.q` is the low score, and `width` more the high one.
struct Norm {
  float low, width;

  static GTSOPS_INLINE Norm absent() { return {kNaN<float>, 0}; }
  // Too far out for products, so its rounded coordinates are zero and it is always measured.
  static GTSOPS_INLINE Norm wild() { return {-kInfinity<float>, kInfinity<float>}; }
  static GTSOPS_INLINE bool is_tame(float sq_norm) { return sq_norm < 0x1p124f; }
};

class Margins {
 public:
  static constexpr float kLeastSqNorm = 0x1p-100f;

  // The relative errors of a rounded point, and of each step of a sum.
  Margins(int dims, float point_error, float sum_error)
      : margin_((4 * dims + 16) * sum_error + point_error / 4),
        stretch_(1 + 2.5f * (16 * point_error + (dims + 2) * 0x1p-23f)) {}

  GTSOPS_INLINE Norm of(float sq_norm) const {
    return {sq_norm * (1 - margin_), sq_norm * (2 * margin_)};
  }

  // If k points have high scores up to `high`, the k nearest have low scores up to the result.
  GTSOPS_INLINE float threshold(float high, const Norm& query) const {
    return threshold_of_reach(high + query.low, query);
  }

  // Points within a squared distance have low scores up to the result.
  GTSOPS_INLINE float threshold_of_reach(float sq_reach, const Norm& query) const {
    if (query.width == kInfinity<float>) return kInfinity<float>;
    return (sq_reach + query.width) * stretch_ - query.low + kUnderflow;
  }

 private:
  // Covers products that underflow, and points within kLeastSqNorm that are rounded to zero.
  static constexpr float kUnderflow = 0x1p-80f;

  float margin_, stretch_;
};

}  // namespace gtsops
