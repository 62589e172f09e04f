#include <algorithm>
#include <array>

#include "surface/predicates.h"
#include "surface/wide_integer.h"

namespace gtsops::surface {
namespace {

// odd * 2^low, less than 2^high in magnitude. Zero constrains neither end.
struct Dyadic {
  int64_t odd = 0;
  int low = 2048, high = -2048;
};

Dyadic dyadic(double value) {
  if (value == 0) return {};
  const uint64_t bits = bit_cast<uint64_t>(value), leading = uint64_t{1} << 52;
  const int biased = int(bits >> 52 & 0x7ff), exponent = std::max(biased, 1) - 1075;
  const uint64_t significand = (bits & (leading - 1)) | (biased ? leading : 0);
  const int zeros = __builtin_ctzll(significand);
  const int64_t odd = int64_t(significand >> zeros);
  return {value < 0 ? -odd : odd, exponent + zeros, exponent + 53};
}

// Points as integer multiples of one power of two.
template <size_t Count>
class IntegerPoints {
 public:
  explicit IntegerPoints(const std::array<Point, Count>& points) {
    for (size_t i = 0; i < Count; ++i) {
      for (int axis = 0; axis < 3; ++axis) {
        const Dyadic& value = coordinates_[i][axis] = dyadic(points[i][axis]);
        low_ = std::min(low_, value.low);
        high_ = std::max(high_, value.high);
      }
    }
  }

  // The sign of a polynomial in the offsets of the other points from the first, computed in the
  // narrowest integers that hold it. It may have 127 terms.
  template <class Polynomial>
  int sign(int degree, Polynomial polynomial) const {
    const int bits = degree * (high_ - low_ + 1) + 8;
    if (bits <= 64) return sign_in<1>(polynomial);
    if (bits <= 64 * 2) return sign_in<2>(polynomial);
    if (bits <= 64 * 3) return sign_in<3>(polynomial);
    if (bits <= 64 * 5) return sign_in<5>(polynomial);
    if (bits <= 64 * 10) return sign_in<10>(polynomial);
    if (bits <= 64 * 24) return sign_in<24>(polynomial);
    return sign_in<85>(polynomial);  // Degree 5, from 2^-1074 to 4.
  }

 private:
  template <int Words, class Polynomial>
  int sign_in(Polynomial polynomial) const {
    Vector3<WideInteger<Words>> offsets[Count];
    for (size_t i = 0; i < Count; ++i) {
      for (int axis = 0; axis < 3; ++axis) {
        const Dyadic& value = coordinates_[i][axis];
        if (value.odd) offsets[i][axis] = {value.odd, value.low - low_};
      }
      if (i > 0) offsets[i] = offsets[i] - offsets[0];
    }
    return polynomial(offsets + 1).sign();
  }

  Dyadic coordinates_[Count][3];
  int low_ = Dyadic{}.low, high_ = Dyadic{}.high;
};

}  // namespace

int exact_orientation(const Point& a, const Point& b, const Point& c, const Point& d) {
  // The commonest tie by far, as on every wall and floor.
  for (int axis = 0; axis < 3; ++axis) {
    if (a[axis] == b[axis] && a[axis] == c[axis] && a[axis] == d[axis]) return 0;
  }
  return IntegerPoints<4>({a, b, c, d}).sign(3, [](const auto* to) {
    return triple_product(to[0], to[1], to[2]);
  });
}

int exact_side_of_sphere(const Point& a, const Point& b, const Point& c, const Point& d,
                         const Point& query) {
  return IntegerPoints<5>({query, a, b, c, d}).sign(5, [](const auto* to) {
    return lifted_determinant(to[0], to[1], to[2], to[3]);
  });
}

}  // namespace gtsops::surface
