// What code shared by the CPU and CUDA kernels needs from the language.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#ifdef __CUDACC__
#define GTSOPS_INLINE __host__ __device__ __forceinline__
#define GTSOPS_UNROLL _Pragma("unroll")
#elif defined(GTSOPS_SANITIZE)  // Checks in every inlined copy would take minutes to compile.
#define GTSOPS_INLINE inline
#define GTSOPS_UNROLL
#else
#define GTSOPS_INLINE inline __attribute__((always_inline))
#define GTSOPS_UNROLL _Pragma("GCC unroll 64")
#endif

namespace gtsops {

template <class T>
inline constexpr T kInfinity = std::numeric_limits<T>::infinity();
template <class T>
inline constexpr T kNaN = std::numeric_limits<T>::quiet_NaN();

// Indices within a cloud are 32-bit. This one marks a missing point, and sorts after every other.
inline constexpr int32_t kNoPoint = std::numeric_limits<int32_t>::max();

template <class To, class From>
GTSOPS_INLINE To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

// Both give `b` if either is NaN, as the vector versions do.
template <class T>
GTSOPS_INLINE T lesser(T a, T b) {
  return a < b ? a : b;
}
template <class T>
GTSOPS_INLINE T greater(T a, T b) {
  return b < a ? a : b;
}

template <class T>
GTSOPS_INLINE T median(T a, T b, T c) {
  return greater(lesser(a, b), lesser(greater(a, b), c));
}

// Either zero gives +0, and NaN stays.
template <class V>
GTSOPS_INLINE V magnitude(const V& value) {
  return greater(value, V(0) - value);
}

template <class T>
GTSOPS_INLINE T sign_of(T value) {
  return T((value > 0) - (value < 0));
}

// With these, one template serves a GPU's thread and a CPU's vector. A thread's mask is one bit.
template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
GTSOPS_INLINE T select(unsigned mask, T set, T clear) {
  return mask & 1 ? set : clear;
}
template <class V, class T>
GTSOPS_INLINE V load(const T* values) {
  if constexpr (std::is_same_v<V, T>) {
    return *values;
  } else {
    return V::load(values);
  }
}
template <class V, class T>
GTSOPS_INLINE void store(const V& value, T* values) {
  if constexpr (std::is_same_v<V, T>) {
    *values = value;
  } else {
    value.store(values);
  }
}

GTSOPS_INLINE float root(float x) { return sqrtf(x); }
GTSOPS_INLINE double root(double x) { return sqrt(x); }

template <class T>
GTSOPS_INLINE bool all_finite(const T* values, int count) {
  int spoiled = 0;  // Unlike a sum, this vectorises.
  for (int i = 0; i < count; ++i) spoiled |= values[i] * 0 != 0;
  return !spoiled;
}

GTSOPS_INLINE constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
GTSOPS_INLINE constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

// The least n with 2^n >= value.
GTSOPS_INLINE constexpr int ceil_log2(int64_t value) {
  int n = 0;
  while ((int64_t{1} << n) < value) ++n;
  return n;
}

}  // namespace gtsops
