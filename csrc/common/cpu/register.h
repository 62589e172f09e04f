// One SIMD register: the few operations that compilers' vector extensions lack or compile badly.
#pragma once

#include <array>
#include <type_traits>

#include "common/cpu/level.h"

#if defined(__SSE2__)
#pragma GCC diagnostic push
#ifndef __clang__  // GCC 12 warns about its own AVX-512 header.
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#if defined(__AVX512F__)
#define GTSOPS_MM(name) _mm512_##name
#elif defined(__AVX2__)
#define GTSOPS_MM(name) _mm256_##name
#else
#define GTSOPS_MM(name) _mm_##name
#endif
#endif

namespace gtsops::GTSOPS_LEVEL {

template <class T, int Bytes = kRegisterBytes>
struct Register {
  typedef T Raw __attribute__((vector_size(Bytes)));
  using Integers = decltype(Raw{} < Raw{});
  static constexpr int kWidth = Bytes / sizeof(T);
  static constexpr bool kFloat = std::is_same_v<T, float>;
  static constexpr bool kDouble = std::is_same_v<T, double>;

  // Subtracting zero keeps every value, -0 included, and compiles to a broadcast.
  static GTSOPS_INLINE Raw splat(T value) { return value - Raw{}; }

  // Lanes past `Count` load as zero, and are not stored.
  template <int Count = kWidth>
  static GTSOPS_INLINE Raw load(const T* values) {
    if constexpr (Count == kWidth) return *reinterpret_cast<const Unaligned*>(values);
    Raw raw{};
    for (int i = 0; i < Count; ++i) raw[i] = values[i];
    return raw;
  }
  template <int Count = kWidth>
  static GTSOPS_INLINE void store(T* values, Raw raw) {
    if constexpr (Count == kWidth) {
      *reinterpret_cast<Unaligned*>(values) = raw;
    } else {
      for (int i = 0; i < Count; ++i) values[i] = raw[i];
    }
  }

  static GTSOPS_INLINE Raw lesser(Raw a, Raw b) {
#ifdef GTSOPS_MM
    if constexpr (kFloat && Bytes == kRegisterBytes) return GTSOPS_MM(min_ps)(a, b);
    if constexpr (kDouble && Bytes == kRegisterBytes) return GTSOPS_MM(min_pd)(a, b);
    if constexpr (kFloat && Bytes == 16) return _mm_min_ps(a, b);
    if constexpr (kDouble && Bytes == 16) return _mm_min_pd(a, b);
#endif
    return a < b ? a : b;
  }

  static GTSOPS_INLINE Raw greater(Raw a, Raw b) {
#ifdef GTSOPS_MM
    if constexpr (kFloat && Bytes == kRegisterBytes) return GTSOPS_MM(max_ps)(a, b);
    if constexpr (kDouble && Bytes == kRegisterBytes) return GTSOPS_MM(max_pd)(a, b);
    if constexpr (kFloat && Bytes == 16) return _mm_max_ps(a, b);
    if constexpr (kDouble && Bytes == 16) return _mm_max_pd(a, b);
#endif
    return a > b ? a : b;
  }

  static GTSOPS_INLINE Raw root(Raw a) {
#ifdef GTSOPS_MM
    if constexpr (kFloat) return GTSOPS_MM(sqrt_ps)(a);
    if constexpr (kDouble) return GTSOPS_MM(sqrt_pd)(a);
#else
    for (int i = 0; i < kWidth; ++i) a[i] = gtsops::root(a[i]);
    return a;
#endif
  }

  // a * b + c, fused where the level can: for sums only, never for a decision.
  static GTSOPS_INLINE Raw multiply_add(Raw a, Raw b, Raw c) {
#ifdef __AVX2__
    if constexpr (kFloat && Bytes == kRegisterBytes) return GTSOPS_MM(fmadd_ps)(a, b, c);
    if constexpr (kDouble && Bytes == kRegisterBytes) return GTSOPS_MM(fmadd_pd)(a, b, c);
#endif
    return a * b + c;
  }

  // Each lane holds two 16-bit integers. Gives the sum of their products.
  static GTSOPS_INLINE Raw dot_halves(Raw a, Raw b) {
#ifdef GTSOPS_MM
    using Native = decltype(GTSOPS_MM(set1_epi32)(0));
    return Raw(GTSOPS_MM(madd_epi16)(Native(a), Native(b)));
#else
    using Words = typename Register<uint32_t>::Raw;
    return (Raw(Words(a) << 16) >> 16) * (Raw(Words(b) << 16) >> 16) + (a >> 16) * (b >> 16);
#endif
  }

  static GTSOPS_INLINE bool finite(Raw values) {
    if constexpr (Bytes == kRegisterBytes) {
      return compare<kEqual>(values * 0, Raw{}) == (1u << kWidth) - 1;
    } else {
      return all_finite(reinterpret_cast<const T*>(&values), kWidth);
    }
  }

  enum Relation { kLess, kLessOrEqual, kEqual };

  // A bit for each lane.
  template <Relation R>
  static GTSOPS_INLINE unsigned compare(Raw a, Raw b) {
#if defined(__AVX512F__)
    constexpr int kReal = R == kLess ? _CMP_LT_OQ : R == kEqual ? _CMP_EQ_OQ : _CMP_LE_OQ;
    constexpr int kWhole = R == kLess ? _MM_CMPINT_LT : R == kEqual ? _MM_CMPINT_EQ : _MM_CMPINT_LE;
    if constexpr (kFloat) return widened(_mm512_cmp_ps_mask(a, b, kReal));
    if constexpr (kDouble) return widened(_mm512_cmp_pd_mask(a, b, kReal));
    if constexpr (std::is_same_v<T, int32_t>) {
      return widened(_mm512_cmp_epi32_mask(__m512i(a), __m512i(b), kWhole));
    }
#else
    const Integers holds = R == kLess ? a < b : R == kEqual ? a == b : a <= b;
#ifdef GTSOPS_MM
    if constexpr (sizeof(T) == 4) {
      return GTSOPS_MM(movemask_ps)(typename Register<float>::Raw(holds));
    } else {
      return GTSOPS_MM(movemask_pd)(typename Register<double>::Raw(holds));
    }
#else
    const Integers flags = holds & lane_bits();
    unsigned bits = 0;
    for (int i = 0; i < kWidth; ++i) bits |= flags[i];
    return bits;
#endif
#endif
  }

  static GTSOPS_INLINE Raw select(unsigned bits, Raw set, Raw clear) {
#if defined(__AVX512F__)
    if constexpr (sizeof(T) == 4) {
      return Raw(_mm512_mask_blend_epi32(bits, __m512i(clear), __m512i(set)));
    } else {
      return Raw(_mm512_mask_blend_epi64(bits, __m512i(clear), __m512i(set)));
    }
#else
    return (lane_bits() & int(bits)) == 0 ? clear : set;
#endif
  }

  // Packs the lanes named by the low bits. It may write a whole register.
  static GTSOPS_INLINE T* compress(unsigned bits, Raw values, T* out) {
    bits &= (1u << kWidth) - 1;
#if defined(__AVX512F__)
    _mm512_storeu_si512(out, sizeof(T) == 4 ? _mm512_maskz_compress_epi32(bits, __m512i(values))
                                            : _mm512_maskz_compress_epi64(bits, __m512i(values)));
    return out + __builtin_popcount(bits);
#elif defined(__AVX2__)
    const __m256i order = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(kCompressOrders[bits]));
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(out),
                        _mm256_permutevar8x32_epi32(__m256i(values), order));
    return out + __builtin_popcount(bits);
#else
    for (int i = 0; i < kWidth; ++i) {
      *out = values[i];
      out += bits >> i & 1;
    }
    return out;
#endif
  }

  // Combines the lanes pairwise, by `combine(Register<T, n>{}, a, b)`.
  template <class Combine>
  static GTSOPS_INLINE T reduce(Raw values, Combine combine) {
    if constexpr (Bytes > 16) {
      using Half = Register<T, Bytes / 2>;
      const auto halves = bit_cast<std::array<typename Half::Raw, 2>>(values);
      return Half::reduce(combine(Half{}, halves[0], halves[1]), combine);
    } else if constexpr (kWidth == 4) {
      values = combine(Register{}, values, Raw{values[2], values[3], values[0], values[1]});
      return combine(Register{}, values, Raw{values[1], values[0], values[3], values[2]})[0];
    } else {
      return combine(Register{}, values, Raw{values[1], values[0]})[0];
    }
  }

 private:
  typedef T Unaligned __attribute__((vector_size(Bytes), aligned(alignof(T))));

#if defined(__AVX512F__)
  // GCC 12 fuses a comparison with the widening of its mask, and may then spill 16 bits and reload
  // 32. The empty statement keeps the two apart.
  template <class Narrow>
  static GTSOPS_INLINE unsigned widened(Narrow mask) {
#ifndef __clang__
    asm("" : "+k"(mask));
#endif
    return mask;
  }
#endif

  static GTSOPS_INLINE Integers lane_bits() {
    Integers bits{};
    for (int i = 0; i < kWidth; ++i) bits[i] = 1 << i;
    return bits;
  }

#if defined(__AVX2__) && !defined(__AVX512F__)
  // For each mask, the 32-bit words of its lanes, a byte each.
  static constexpr std::array<uint64_t, 1 << kWidth> kCompressOrders = [] {
    std::array<uint64_t, 1 << kWidth> orders{};
    for (size_t bits = 0; bits < orders.size(); ++bits) {
      for (int word = 7; word >= 0; --word) {
        if (bits >> (word * 4 / sizeof(T)) & 1) orders[bits] = orders[bits] << 8 | word;
      }
    }
    return orders;
  }();
#endif
};

}  // namespace gtsops::GTSOPS_LEVEL
