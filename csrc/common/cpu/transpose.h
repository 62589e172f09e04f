// Moves 32-bit values between 16 rows in memory and vectors that have a row a lane.
#pragma once

#include "common/cpu/vec.h"

namespace gtsops::GTSOPS_LEVEL {

inline constexpr int kQuad = 4;

namespace quads {

using Raw = Register<float>::Raw;
using Quad = Register<float, 16>;
inline constexpr int kPerRegister = kRegisterBytes / 16;

// Transposes each 4 x 4 block that lies across the four registers.
GTSOPS_INLINE void transpose(Raw (&r)[kQuad]) {
#ifdef GTSOPS_MM
  const Raw low01 = GTSOPS_MM(unpacklo_ps)(r[0], r[1]), high01 = GTSOPS_MM(unpackhi_ps)(r[0], r[1]);
  const Raw low23 = GTSOPS_MM(unpacklo_ps)(r[2], r[3]), high23 = GTSOPS_MM(unpackhi_ps)(r[2], r[3]);
  r[0] = GTSOPS_MM(shuffle_ps)(low01, low23, 0x44);
  r[1] = GTSOPS_MM(shuffle_ps)(low01, low23, 0xee);
  r[2] = GTSOPS_MM(shuffle_ps)(high01, high23, 0x44);
  r[3] = GTSOPS_MM(shuffle_ps)(high01, high23, 0xee);
#else
  const Raw a = r[0], b = r[1], c = r[2], d = r[3];
  GTSOPS_UNROLL for (int i = 0; i < kQuad; ++i) r[i] = Raw{a[i], b[i], c[i], d[i]};
#endif
}

template <class QuadAt>
GTSOPS_INLINE Raw join(QuadAt at) {
#if defined(__AVX512F__)
  const Raw half = _mm512_insertf32x4(_mm512_castps128_ps512(at(0)), at(1), 1);
  return _mm512_insertf32x4(_mm512_insertf32x4(half, at(2), 2), at(3), 3);
#elif defined(__AVX2__)
  return _mm256_set_m128(at(1), at(0));
#else
  return at(0);
#endif
}

}  // namespace quads

// columns[c][lane] = row_of(lane)[c], for four columns.
template <class T, class RowOf>
GTSOPS_INLINE void load_columns(RowOf row_of, Vec<T>* columns) {
  static_assert(sizeof(T) == 4);
  using namespace quads;
  GTSOPS_UNROLL for (int p = 0; p < Vec<T>::kParts; ++p) {
    Raw r[kQuad];
    GTSOPS_UNROLL for (int i = 0; i < kQuad; ++i) {
      r[i] = join([&](int q) {
        return Quad::load(reinterpret_cast<const float*>(row_of((p * kPerRegister + q) * 4 + i)));
      });
    }
    transpose(r);
    GTSOPS_UNROLL for (int i = 0; i < kQuad; ++i) columns[i].parts[p] =
        decltype(+columns->parts[0])(r[i]);
  }
}

// The reverse.
template <class T, class RowOf>
GTSOPS_INLINE void store_columns(const Vec<T>* columns, RowOf row_of) {
  static_assert(sizeof(T) == 4);
  using namespace quads;
  GTSOPS_UNROLL for (int p = 0; p < Vec<T>::kParts; ++p) {
    Raw r[kQuad];
    GTSOPS_UNROLL for (int i = 0; i < kQuad; ++i) r[i] = Raw(columns[i].parts[p]);
    transpose(r);
    GTSOPS_UNROLL for (int i = 0; i < kQuad; ++i) {
      const auto split = bit_cast<std::array<Quad::Raw, kPerRegister>>(r[i]);
      GTSOPS_UNROLL for (int q = 0; q < kPerRegister; ++q) {
        Quad::store(reinterpret_cast<float*>(row_of((p * kPerRegister + q) * 4 + i)), split[q]);
      }
    }
  }
}

}  // namespace gtsops::GTSOPS_LEVEL
