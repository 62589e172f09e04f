// Collectives of a whole warp. All 32 lanes must call them together.
#pragma once

#include <type_traits>

#include "common/cuda/launch.cuh"

namespace gtsops::cuda {

inline constexpr unsigned kWholeWarp = 0xffffffff;

GTSOPS_DEVICE unsigned ballot(bool vote) { return __ballot_sync(kWholeWarp, vote); }
GTSOPS_DEVICE void sync_warp() { __syncwarp(); }
GTSOPS_DEVICE int lowest_lane(unsigned lanes) { return __ffs(lanes) - 1; }
GTSOPS_DEVICE int lanes_before_mine(unsigned lanes) {
  return __popc(lanes & ((1u << lane_id()) - 1));
}
GTSOPS_DEVICE unsigned lanes_with_same(int32_t value) {
  return __match_any_sync(kWholeWarp, value);
}

template <class T>
GTSOPS_DEVICE T shuffle(T value, int from_lane) {
  return __shfl_sync(kWholeWarp, value, from_lane);
}
template <class T>
GTSOPS_DEVICE T shuffle_xor(T value, int lane_bits) {
  return __shfl_xor_sync(kWholeWarp, value, lane_bits);
}

// Combines the lanes that are a multiple of `spacing` apart, in a fixed order.
template <class T, class Combine>
GTSOPS_DEVICE T warp_reduce(T value, Combine combine, int spacing = 1) {
#pragma unroll
  for (int step = kWarpSize / 2; step > 0; step /= 2) {
    if (step >= spacing) value = combine(value, shuffle_xor(value, step));
  }
  return value;
}

template <class T>
GTSOPS_DEVICE T warp_sum(T value, int spacing = 1) {
  return warp_reduce(value, [](T a, T b) { return a + b; }, spacing);
}

template <class T>
GTSOPS_DEVICE T warp_min(T value) {
#if __CUDA_ARCH__ >= 800
  if constexpr (std::is_same_v<T, uint32_t>) return __reduce_min_sync(kWholeWarp, value);
#endif
  return warp_reduce(value, [](T a, T b) { return lesser(a, b); });
}

// Orders each lane's key with that of lane ^ partner; the lane without `high_bit` gets the lesser.
template <class K>
GTSOPS_DEVICE K exchange(K key, int partner, int high_bit) {
  const K other = shuffle_xor(key, partner);
  return (other < key) == !(lane_id() & high_bit) ? other : key;
}

// Sorts each run of `size` lanes, whose keys rise and then fall, or the reverse.
template <class K>
GTSOPS_DEVICE K warp_sort_bitonic(K key, int size = kWarpSize) {
#pragma unroll
  for (int step = size / 2; step > 0; step /= 2) key = exchange(key, step, step);
  return key;
}

template <class K>
GTSOPS_DEVICE K warp_sort(K key) {
#pragma unroll
  for (int size = 2; size <= kWarpSize; size *= 2) {
    key = warp_sort_bitonic(exchange(key, size - 1, size / 2), size / 2);
  }
  return key;
}

// A warp divided into teams, each just wide enough for the columns of one row.
class Teams {
 public:
  explicit Teams(int64_t columns) : log_width_(ceil_log2(lesser<int64_t>(columns, kWarpSize))) {}

  GTSOPS_INLINE int width() const { return 1 << log_width_; }
  GTSOPS_DEVICE int count() const { return kWarpSize >> log_width_; }
  GTSOPS_DEVICE int mine() const { return lane_id() >> log_width_; }
  GTSOPS_DEVICE int member() const { return lane_id() & (width() - 1); }

  // Over the same member of every team.
  template <class T>
  GTSOPS_DEVICE T sum(T value) const {
    return warp_sum(value, width());
  }

  // Over the members of each team.
  template <class T>
  GTSOPS_DEVICE T sum_within(T value) const {
    for (int step = width() / 2; step > 0; step /= 2) value += shuffle_xor(value, step);
    return value;
  }

  // Writes each column's total of every team's `part(column)`.
  template <class T, class Part>
  GTSOPS_DEVICE void sum_columns(T* out, int64_t columns, Part part) const {
    for (int64_t first = 0; first < columns; first += width()) {
      const int64_t column = first + member();
      const T total = sum(column < columns ? part(column) : T(0));
      if (mine() == 0 && column < columns) out[column] = total;
    }
  }

 private:
  int log_width_;
};

}  // namespace gtsops::cuda
