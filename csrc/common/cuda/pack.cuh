// Wide loads and stores of a row's channels.
#pragma once

#include "common/cuda/warp.cuh"

namespace gtsops::cuda {

template <class T>
inline constexpr int kWide = 16 / sizeof(T);

// Channels that one lane loads in one instruction.
template <class T, int Width>
struct alignas(Width * sizeof(T)) Pack {
  T channel[Width];

  GTSOPS_DEVICE void add(T weight, const Pack other) {
#pragma unroll
    for (int i = 0; i < Width; ++i) channel[i] = fma(weight, other.channel[i], channel[i]);
  }

  GTSOPS_DEVICE Pack summed_over(const Teams& teams, T scale) const {
    Pack total;
#pragma unroll
    for (int i = 0; i < Width; ++i) total.channel[i] = teams.sum(channel[i]) * scale;
    return total;
  }
};

template <int Width, class T>
GTSOPS_DEVICE auto* packs(T* row) {
  using Packed = Pack<std::remove_const_t<T>, Width>;
  return reinterpret_cast<std::conditional_t<std::is_const_v<T>, const Packed, Packed>*>(row);
}

// Whether every row of these tensors, which are equally wide, starts on a 16-byte boundary.
template <class T, class... Others>
bool has_wide_packs(const View<T>& first, const View<Others>&... others) {
  return ((uintptr_t(first.data) | first.width * sizeof(T)) | ... | uintptr_t(others.data)) % 16 ==
         0;
}

// Calls `function(width, teams)` with the widest pack that these tensors allow, as a constant, and
// teams with a lane for each pack of a row.
template <class Function, class T, class... Others>
void with_packs(Function function, const View<T>& first, const View<Others>&... others) {
  if (has_wide_packs(first, others...)) {
    function(std::integral_constant<int, kWide<T>>{}, Teams(first.width / kWide<T>));
  } else {
    function(std::integral_constant<int, 1>{}, Teams(first.width));
  }
}

}  // namespace gtsops::cuda
