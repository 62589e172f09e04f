// Log-polar neighbourhoods (Srivastava and Sharma).
#pragma once

#include "common/device.h"
#include "common/distance.h"
#include "common/view.h"

namespace gtsops {

// A centre walks the points at a distance above zero, by (distance, index), and takes each that no
// earlier pick blocks, until its row of `out` is full or the cloud ends.
template <class T>
struct LogPolar {
  Clouds<T> clouds;
  double theta;
  double lam;
  bool include_self;  // The centre itself takes the first slot.
  Neighbors<T> out;
};

// Most centres finish within this many of their nearest points for each slot.
inline constexpr int kCandidatesPerSlot = 3;

// A pick blocks what lies within theta of its direction and nearer than its reach. `V` below is T,
// or a vector of T, for which tests give a mask.
template <class T>
class Cone {
 public:
  explicit Cone(const LogPolar<T>& op)
      : lam_(T(op.lam)),
        // Rounding can take the product of two unit vectors above 1.
        cos_theta_(op.theta > 0 ? T(std::cos(op.theta)) : kInfinity<T>),
        convex_sin_(T(std::sin(std::fmin(op.theta, M_PI / 2)))),
        convex_cos_(T(std::cos(std::fmin(op.theta, M_PI / 2)))),
        // An error of e in a cosine can hide an angle of sqrt(2 e).
        margin_(T(8 * std::sqrt((op.clouds.dims() + 8) * std::numeric_limits<T>::epsilon()))) {}

  template <class V>
  GTSOPS_INLINE V reach(V pick_length) const {
    return pick_length * lam_;
  }

  // `cosine` is the sum over axes of the product of the two unit vectors.
  template <class V>
  GTSOPS_INLINE auto blocks(V cosine, V length, V reach) const {
    return (cosine > V(cos_theta_)) & (length < reach);
  }

  // The ball around a box, seen from the centre.
  template <class V>
  struct Ball {
    V sq_distance;  // To the middle of the box.
    V radius;       // With the margin for rounding.
    V farthest;     // No point of the box has a greater length.
  };

  // `low(axis)` and `high(axis)` are the box's faces less the centre.
  template <class Dims, class Low, class High>
  GTSOPS_INLINE auto ball_around(Dims dims, Low low, High high) const {
    using V = decltype(low(0));
    const V sq_distance = sq_length(dims, [&](int a) { return (low(a) + high(a)) * T(0.5); });
    const V sq_radius = sq_length(dims, [&](int a) { return (high(a) - low(a)) * T(0.5); });
    const V sq_farthest = sq_length(dims, [&](int a) { return far_gap(low(a), high(a), V(0)); });
    return Ball<V>{sq_distance, root(sq_radius) + root(sq_distance) * margin_, root(sq_farthest)};
  }

  // Holds only if the pick, with this unit vector and length, blocks every point of the box.
  template <class Dims, class V, class Low, class High, class Unit>
  GTSOPS_INLINE auto blocks_all(Dims dims, const Ball<V>& ball, Low low, High high, Unit unit,
                                T length) const {
    // Where squares underflow, unit vectors are off by more than the margin.
    const T trusted_reach = length * length > kLeastReliable ? reach(length) : T(0);
    const V along =
        sum_over_axes(dims, [&](int a) { return (low(a) + high(a)) * T(0.5) * unit(a); });
    const V clearance = along * convex_sin_ - ball.radius;
    const V sq_aside = (ball.sq_distance - along * along) * (convex_cos_ * convex_cos_);
    return (clearance > V(0)) & (clearance * clearance > sq_aside) &
           (ball.farthest < V(trusted_reach));
  }

 private:
  static constexpr T kLeastReliable = std::numeric_limits<T>::min() /
                                      std::numeric_limits<T>::epsilon() /
                                      std::numeric_limits<T>::epsilon();

  T lam_;
  T cos_theta_;
  T convex_sin_, convex_cos_;  // Of theta, or of a right angle if that is less.
  T margin_;
};

template <class T, CpuLevel Level>
void run(const LogPolar<T>&, Cpu<Level>);
template <class T>
void run(const LogPolar<T>&, const Cuda&);

}  // namespace gtsops
