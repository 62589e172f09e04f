// (squared distance, index), the order of neighbours.
#pragma once

#include "common/cuda/warp.cuh"

namespace gtsops::cuda {

template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

// Compared by its bits: distances are not negative, and NaN falls after `none`.
template <class T>
struct Key {
  BitsOf<T> bits;
  uint32_t index;

  static GTSOPS_DEVICE Key of(T sq_distance, int32_t index) {
    return {bit_cast<BitsOf<T>>(sq_distance), uint32_t(index)};
  }
  static GTSOPS_DEVICE Key first() { return {0, 0}; }
  static GTSOPS_DEVICE Key first_above_zero() { return {1, 0}; }
  static GTSOPS_DEVICE Key none() { return of(kInfinity<T>, kNoPoint); }

  GTSOPS_DEVICE T sq_distance() const { return bit_cast<T>(bits); }
  GTSOPS_DEVICE bool exists() const { return index != kNoPoint; }
  GTSOPS_DEVICE Key successor() const { return {bits, index + 1}; }

  friend GTSOPS_DEVICE bool operator<(Key a, Key b) {
    if constexpr (sizeof(T) == 4) {
      return (uint64_t{a.bits} << 32 | a.index) < (uint64_t{b.bits} << 32 | b.index);
    } else {
      return a.bits < b.bits || (a.bits == b.bits && a.index < b.index);
    }
  }
  friend GTSOPS_DEVICE Key shuffle(Key key, int from_lane) {
    return {shuffle(key.bits, from_lane), shuffle(key.index, from_lane)};
  }
  friend GTSOPS_DEVICE Key shuffle_xor(Key key, int lane_bits) {
    return {shuffle_xor(key.bits, lane_bits), shuffle_xor(key.index, lane_bits)};
  }
};

}  // namespace gtsops::cuda
