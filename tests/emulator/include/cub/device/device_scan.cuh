// Stands in for CUB's prefix sums. As there, sums have the input's type, and `in` may equal `out`.
#pragma once

#include <type_traits>

#include "emulator/temp_storage.h"

namespace cub {

class DeviceScan {
 public:
  template <typename In, typename Out, typename Count>
  static cudaError_t ExclusiveSum(void* temp, size_t& temp_bytes, In in, Out out, Count count,
                                  cudaStream_t = nullptr) {
    return scan</*kInclusive=*/false>(temp, temp_bytes, in, out, count);
  }

  template <typename In, typename Out, typename Count>
  static cudaError_t InclusiveSum(void* temp, size_t& temp_bytes, In in, Out out, Count count,
                                  cudaStream_t = nullptr) {
    return scan</*kInclusive=*/true>(temp, temp_bytes, in, out, count);
  }

 private:
  template <bool kInclusive, typename In, typename Out>
  static cudaError_t scan(void* temp, size_t& temp_bytes, In in, Out out, size_t count) {
    return emulator::with_temp_storage(temp, temp_bytes, count / 16, [&] {
      std::decay_t<decltype(in[0])> sum{};
      for (size_t i = 0; i < count; ++i) {
        const auto before = sum;
        sum += in[i];
        out[i] = kInclusive ? sum : before;
      }
      return cudaSuccess;
    });
  }
};

}  // namespace cub
