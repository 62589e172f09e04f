// The aggregation of GeoConv (Lan et al.). For e = p_j - p_i with 0 < |e| < radius,
//
//   out_i = sum_j w(e) sum_a c_a(e) features[j, half_axis(a, e_a)] / Z_i
//
// The ball is symmetric, so each gradient is a gather too: no atomics, and no list of edges.
// Padding rows and points that are not finite take no part, and all their results are zero.
#pragma once

#include "common/device.h"
#include "common/distance.h"
#include "common/view.h"

namespace gtsops {

inline constexpr int kHalfAxes = 6;  // +x, -x, +y, -y, +z, -z; an offset of zero counts as +.

template <class T>
GTSOPS_INLINE int half_axis(int axis, T offset) {
  return 2 * axis + (offset < 0);
}

template <class T>
struct GeoConv {
  Clouds<T> clouds;
  double radius;
  bool plateau;
  View<const T> features;  // (rows * 6, C)
  View<T> out;             // (rows, C)
  View<T> inverse_total;   // 1 / Z for each row, or 0 where Z is 0.
};

template <class T>
struct GeoConvFeatureGradient {
  Clouds<T> clouds;
  double radius;
  bool plateau;
  View<const T> grad_sum;  // The output's gradient, divided by Z.
  View<T> grad_features;
};

template <class T>
struct GeoConvPointGradient {
  Clouds<T> clouds;
  double radius;
  bool plateau;
  View<const T> features;
  View<const T> grad_sum;
  View<const T> grad_total;  // The gradient of each row's Z.
  View<T> grad_points;
};

// The weights of the pair at offset e. That is first scaled by a power of two, which is exact, to a
// ball of about unit size, so that squares do not overflow. `V` is T or a vector of T.
template <class T>
class Weighting {
 public:
  template <class Op>
  explicit Weighting(const Op& op) : plateau_(op.plateau) {
    using Limits = std::numeric_limits<T>;
    const T radius = T(op.radius);
    scale_ = greater(std::ldexp(T(1), -std::ilogb(radius)), Limits::min());
    radius_ = radius * scale_;
    sq_radius_ = radius_ * radius_;
    ramp_ = 1 / (T(0.75) * sq_radius_);
    least_unscaled_ = kLeastOffset / scale_;
    sq_reach_ = greater(radius * radius * (1 + 16 * Limits::epsilon()), 16 * Limits::min());
  }

  // No pair in range has a greater unscaled squared distance.
  GTSOPS_INLINE T sq_reach() const { return sq_reach_; }

  template <class V>
  GTSOPS_INLINE auto in_range(const V (&e)[3]) const {
    const V sq = sq_length(ThreeDims{}, [&](int axis) { return e[axis] * scale_; });
    return (largest(e) > V(0)) & (sq < V(sq_radius_));
  }

  template <class V>
  struct Terms {
    V scale;  // Of the offset.
    V length, inverse_length;
    V unit[3];
    V weight;    // w
    V share[3];  // c
  };

  template <class V>
  GTSOPS_INLINE Terms<V> terms(const V (&e)[3]) const {
    Terms<V> terms;
    terms.scale = scale_;
    // So far inside the ball, only its direction matters, which squares would lose to underflow.
    if (__builtin_expect(unsigned(largest(e) > V(0)) & (largest(e) < V(least_unscaled_)), false)) {
      terms.scale = greater(V(kLeastOffset) / largest(e), terms.scale);
    }
    const V sq = sq_length(ThreeDims{}, [&](int axis) { return e[axis] * terms.scale; });
    terms.length = root(sq);
    terms.inverse_length = V(1) / terms.length;
    const V depth = V(radius_) - terms.length;
    terms.weight = plateau_ ? lesser((V(sq_radius_) - sq) * ramp_, V(1)) : depth * depth;
    for (int axis = 0; axis < 3; ++axis) {
      const V unit = terms.unit[axis] = e[axis] * terms.scale * terms.inverse_length;
      terms.share[axis] = plateau_ ? magnitude(unit) : unit * unit;
    }
    return terms;
  }

  GTSOPS_INLINE T inverse_total(T sum_of_weights) const {
    const T total = plateau_ ? sum_of_weights + 1 : sum_of_weights;
    return total > 0 ? 1 / total : 0;
  }

  // Adds a point's gradient from its pair with the point at offset e. Each of the two is once the
  // centre; w and c are even in e, so both directions make one function of e. `products[a]` sums,
  // over both, the centre's grad_sum times the other's features for axis a, and `grad_totals` sums
  // their grad_total.
  GTSOPS_INLINE void add_point_gradient(const T (&e)[3], const T (&products)[3], T grad_totals,
                                        T (&gradient)[3]) const {
    const Terms<T> t = terms(e);
    const T value = sum_over_axes(ThreeDims{}, [&](int a) { return t.share[a] * products[a]; });
    const T ramp_slope = t.weight < 1 ? -2 * t.length * ramp_ : 0;
    const T weight_slope = plateau_ ? ramp_slope : -2 * (radius_ - t.length);
    for (int a = 0; a < 3; ++a) {
      const T sign = sign_of(e[a]);
      const T turning =
          plateau_ ? sign * products[a] - value * t.unit[a] : 2 * t.unit[a] * (products[a] - value);
      gradient[a] -= t.scale * (t.weight * turning * t.inverse_length) +
                     scale_ * ((value + grad_totals) * weight_slope * t.unit[a]);
    }
  }

 private:
  // In a ball of unit size, an offset this short leaves the weight as it is at the centre.
  static constexpr T kLeastOffset = std::numeric_limits<T>::epsilon() / 64;

  template <class V>
  static GTSOPS_INLINE V largest(const V (&e)[3]) {
    return greater(greater(greater(e[0], e[1]), e[2]), V(0) - lesser(lesser(e[0], e[1]), e[2]));
  }

  bool plateau_;
  T scale_, radius_, sq_radius_, ramp_, least_unscaled_, sq_reach_;
};

template <class T, CpuLevel Level>
void run(const GeoConv<T>&, Cpu<Level>);
template <class T>
void run(const GeoConv<T>&, const Cuda&);

template <class T, CpuLevel Level>
void run(const GeoConvFeatureGradient<T>&, Cpu<Level>);
template <class T>
void run(const GeoConvFeatureGradient<T>&, const Cuda&);

template <class T, CpuLevel Level>
void run(const GeoConvPointGradient<T>&, Cpu<Level>);
template <class T>
void run(const GeoConvPointGradient<T>&, const Cuda&);

}  // namespace gtsops
