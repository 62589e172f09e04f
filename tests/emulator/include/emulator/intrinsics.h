// Device functions that involve one thread only.
#pragma once

#include <math.h>  // Unlike <cmath>, puts the float overloads in the global namespace.

#include <cstring>
#include <type_traits>

namespace emulator {

// Copies the bytes that both types have; any others are zero.
template <typename To, typename From>
To copy_bits(From from) {
  To to{};
  std::memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return to;
}

template <typename A, typename B>
using CommonNumber =
    std::enable_if_t<std::is_arithmetic_v<A> && std::is_arithmetic_v<B>, decltype(A() + B())>;

}  // namespace emulator

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }

inline unsigned __float_as_uint(float x) { return emulator::copy_bits<unsigned>(x); }
inline float __uint_as_float(unsigned x) { return emulator::copy_bits<float>(x); }
inline long long __double_as_longlong(double x) { return emulator::copy_bits<long long>(x); }
inline double __longlong_as_double(long long x) { return emulator::copy_bits<double>(x); }

// Like fmin and fmax, and unlike std::min and std::max, these ignore a NaN on either side.
template <typename A, typename B, typename T = emulator::CommonNumber<A, B>>
T min(A a, B b) {
  return T(a) < T(b) || b != b ? T(a) : T(b);
}

template <typename A, typename B, typename T = emulator::CommonNumber<A, B>>
T max(A a, B b) {
  return T(a) > T(b) || b != b ? T(a) : T(b);
}

// No other thread runs between the load and the store.
template <typename T>
T atomicAdd(T* address, std::common_type_t<T> value) {
  const T old = *address;
  __builtin_add_overflow(old, value, address);  // Wraps around, as the hardware does.
  return old;
}

template <typename T>
T atomicSub(T* address, std::common_type_t<T> value) {
  return atomicAdd(address, T(-std::make_unsigned_t<T>(value)));
}
