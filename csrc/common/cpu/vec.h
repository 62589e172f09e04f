// The vector type of the CPU kernels. It has 16 lanes at every level, in as many registers as that
// takes, so that data structures and results do not depend on the level.
#pragma once

#include <utility>

#include "common/cpu/register.h"

namespace gtsops::GTSOPS_LEVEL {

inline constexpr int kLanes = 16;

// A bit for each lane.
using Mask = unsigned;
inline constexpr Mask kAllLanes = (1u << kLanes) - 1;

GTSOPS_INLINE Mask first_lanes(int64_t count) {
  return count >= kLanes ? kAllLanes : (1u << count) - 1;
}
GTSOPS_INLINE int count_lanes(Mask mask) { return __builtin_popcount(mask); }
GTSOPS_INLINE int lowest_lane(Mask mask) { return __builtin_ctz(mask); }

template <class Function>
GTSOPS_INLINE void for_each_lane(Mask mask, Function function) {
  for (; mask; mask &= mask - 1) function(lowest_lane(mask));
}

template <class T>
struct Vec {
  using R = Register<T>;
  static constexpr int kParts = kLanes / R::kWidth;

  typename R::Raw parts[kParts];

  Vec() = default;
  GTSOPS_INLINE Vec(T value) {
    for (auto& part : parts) part = R::splat(value);
  }

  static GTSOPS_INLINE Vec load(const T* values) {
    Vec result;
    GTSOPS_UNROLL for (int p = 0; p < kParts; ++p) {
      result.parts[p] = R::load(values + p * R::kWidth);
    }
    return result;
  }

  // Plain loads: gather instructions are no quicker on recent AMD or patched Intel processors.
  template <class From>
  static GTSOPS_INLINE Vec gather(const From* values, const Vec<int32_t>& rows, int64_t stride) {
    Vec result;
    GTSOPS_UNROLL for (int p = 0; p < kParts; ++p) {
      typename R::Raw part{};
      GTSOPS_UNROLL for (int i = 0; i < R::kWidth; ++i) {
        part[i] = values[rows[p * R::kWidth + i] * stride];
      }
      result.parts[p] = part;
    }
    return result;
  }

  GTSOPS_INLINE void store(T* values) const {
    GTSOPS_UNROLL for (int p = 0; p < kParts; ++p) { R::store(values + p * R::kWidth, parts[p]); }
  }

  // Packs the chosen lanes, and returns their end. It may overwrite all of out[0, kLanes).
  GTSOPS_INLINE T* compress(Mask chosen, T* out) const {
    GTSOPS_UNROLL for (int p = 0; p < kParts; ++p) {
      out = R::compress(chosen >> p * R::kWidth, parts[p], out);
    }
    return out;
  }

  // The chosen lanes, and then `filler`.
  GTSOPS_INLINE Vec compressed(Mask chosen, T filler) const {
    T packed[kLanes] = {};
    compress(chosen, packed);
    return select(first_lanes(count_lanes(chosen)), load(packed), filler);
  }

  GTSOPS_INLINE T operator[](int lane) const { return reinterpret_cast<const T*>(parts)[lane]; }
  GTSOPS_INLINE T& operator[](int lane) { return reinterpret_cast<T*>(parts)[lane]; }

#define GTSOPS_EACH_PART(expression)                                           \
  Vec result;                                                                  \
  GTSOPS_UNROLL for (int p = 0; p < kParts; ++p) result.parts[p] = expression; \
  return result
#define GTSOPS_ARITHMETIC(op)                                        \
  friend GTSOPS_INLINE Vec operator op(const Vec& a, const Vec& b) { \
    GTSOPS_EACH_PART(a.parts[p] op b.parts[p]);                      \
  }
  GTSOPS_ARITHMETIC(+)
  GTSOPS_ARITHMETIC(-)
  GTSOPS_ARITHMETIC(*)
  GTSOPS_ARITHMETIC(/)
  GTSOPS_ARITHMETIC(^)
  GTSOPS_ARITHMETIC(&)
  GTSOPS_ARITHMETIC(|)
#undef GTSOPS_ARITHMETIC

  friend GTSOPS_INLINE Vec operator>>(const Vec& a, unsigned bits) {
    GTSOPS_EACH_PART(a.parts[p] >> bits);
  }
  friend GTSOPS_INLINE Vec lesser(const Vec& a, const Vec& b) {
    GTSOPS_EACH_PART(R::lesser(a.parts[p], b.parts[p]));
  }
  friend GTSOPS_INLINE Vec greater(const Vec& a, const Vec& b) {
    GTSOPS_EACH_PART(R::greater(a.parts[p], b.parts[p]));
  }
  friend GTSOPS_INLINE T in_lane(const Vec& a, int lane) { return a[lane]; }
  friend GTSOPS_INLINE Vec root(const Vec& a) { GTSOPS_EACH_PART(R::root(a.parts[p])); }
  friend GTSOPS_INLINE Vec multiply_add(const Vec& a, const Vec& b, const Vec& c) {
    GTSOPS_EACH_PART(R::multiply_add(a.parts[p], b.parts[p], c.parts[p]));
  }
  friend GTSOPS_INLINE Vec select(Mask mask, const Vec& set, const Vec& clear) {
    GTSOPS_EACH_PART(R::select(mask >> p * R::kWidth, set.parts[p], clear.parts[p]));
  }
  // Adds one to `count` where a < b.
  friend GTSOPS_INLINE Vec count_less(const Vec& count, const Vec& a, const Vec& b) {
    GTSOPS_EACH_PART(a.parts[p] < b.parts[p] ? count.parts[p] + 1 : count.parts[p]);
  }
#undef GTSOPS_EACH_PART

  friend GTSOPS_INLINE Mask operator<(const Vec& a, const Vec& b) { return a.is<R::kLess>(b); }
  friend GTSOPS_INLINE Mask operator>(const Vec& a, const Vec& b) { return b < a; }
  friend GTSOPS_INLINE Mask operator<=(const Vec& a, const Vec& b) {
    return a.is<R::kLessOrEqual>(b);
  }
  friend GTSOPS_INLINE Mask operator>=(const Vec& a, const Vec& b) { return b <= a; }
  friend GTSOPS_INLINE Mask operator==(const Vec& a, const Vec& b) { return a.is<R::kEqual>(b); }

  // No lane may be NaN for the first two.
  GTSOPS_INLINE T min() const {
    return reduce([](auto level, auto a, auto b) { return level.lesser(a, b); });
  }
  GTSOPS_INLINE T max() const {
    return reduce([](auto level, auto a, auto b) { return level.greater(a, b); });
  }
  GTSOPS_INLINE T sum() const {
    return reduce([](auto, auto a, auto b) { return a + b; });
  }

 private:
  template <typename R::Relation Relation>
  GTSOPS_INLINE Mask is(const Vec& other) const {
    Mask mask = 0;
    GTSOPS_UNROLL for (int p = 0; p < kParts; ++p) {
      mask |= R::template compare<Relation>(parts[p], other.parts[p]) << p * R::kWidth;
    }
    return mask;
  }

  template <class Combine>
  GTSOPS_INLINE T reduce(Combine combine) const {
    auto merged = parts[0];
    GTSOPS_UNROLL for (int p = 1; p < kParts; ++p) merged = combine(R{}, merged, parts[p]);
    return R::reduce(merged, combine);
  }
};

using Indices = Vec<int32_t>;

GTSOPS_INLINE Indices lane_numbers() {
  static constexpr int32_t kNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return Indices::load(kNumbers);
}

// For each lane of `keys`, how many of an even `count` of values are smaller. There is no branch to
// mispredict, so this is the quickest way to sort a few dozen values.
template <class T>
GTSOPS_INLINE Vec<T> rank_among(const Vec<T>& keys, const T* values, int count) {
  Vec<T> even(0), odd(0);
  for (int i = 0; i < count; i += 2) {
    even = count_less(even, Vec<T>(values[i]), keys);
    odd = count_less(odd, Vec<T>(values[i + 1]), keys);
  }
  return even + odd;
}

}  // namespace gtsops::GTSOPS_LEVEL
