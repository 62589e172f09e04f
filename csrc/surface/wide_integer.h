// Two's complement integers of a fixed number of 64-bit words, for exact determinants.
#pragma once

#include <cstdint>

namespace gtsops::surface {

// Arithmetic wraps around, so a result is right whenever it fits.
template <int Words>
class WideInteger {
 public:
  WideInteger() = default;

  // value * 2^shift.
  WideInteger(int64_t value, int shift) {
    const int first = shift / 64;
    const DoubleWord shifted = DoubleWord(__int128(value)) << shift % 64;
    for (int i = first; i < Words; ++i) {
      words_[i] = i < first + 2 ? uint64_t(shifted >> 64 * (i - first)) : -uint64_t(value < 0);
    }
  }

  int sign() const {
    if (words_[Words - 1] >> 63) return -1;
    uint64_t any = 0;
    for (const uint64_t word : words_) any |= word;
    return any != 0;
  }

  friend WideInteger operator+(const WideInteger& a, const WideInteger& b) { return sum(a, b, 0); }
  friend WideInteger operator-(const WideInteger& a, const WideInteger& b) { return sum(a, b, 1); }

  friend WideInteger operator*(const WideInteger& a, const WideInteger& b) {
    WideInteger product;
    for (int i = 0; i < Words; ++i) {
      DoubleWord carry = 0;
      for (int j = 0; i + j < Words; ++j, carry >>= 64) {
        carry += DoubleWord(a.words_[i]) * b.words_[j] + product.words_[i + j];
        product.words_[i + j] = uint64_t(carry);
      }
    }
    return product;
  }

 private:
  using DoubleWord = unsigned __int128;

  static WideInteger sum(const WideInteger& a, const WideInteger& b, uint64_t negate_b) {
    WideInteger result;
    DoubleWord carry = negate_b;
    for (int i = 0; i < Words; ++i, carry >>= 64) {
      carry += DoubleWord(a.words_[i]) + (b.words_[i] ^ -negate_b);
      result.words_[i] = uint64_t(carry);
    }
    return result;
  }

  uint64_t words_[Words] = {};
};

}  // namespace gtsops::surface
