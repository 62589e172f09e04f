// Each case here is legal CUDA.
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <thread>

#include "case.h"

namespace gtsops::cuda {

// Two warps each evaluate `expression`, and store it by thread.
#define LANE_CASE(name, expression)                     \
  KERNEL_CASE(name, 1, 64) {                            \
    [[maybe_unused]] const int lane = threadIdx.x % 32; \
    out[threadIdx.x] = (expression);                    \
  }

LANE_CASE(shfl, __shfl_sync(kFullMask, lane, 3 * lane - 5))
LANE_CASE(shfl_width, __shfl_sync(kFullMask, lane, 11, 8))
LANE_CASE(shfl_xor, __shfl_xor_sync(kFullMask, lane, 5))
LANE_CASE(shfl_xor_width, __shfl_xor_sync(kFullMask, lane, 8, 8))
LANE_CASE(shfl_up, __shfl_up_sync(kFullMask, lane, 3))
LANE_CASE(shfl_up_width, __shfl_up_sync(kFullMask, lane, 3, 8))
LANE_CASE(shfl_down, __shfl_down_sync(kFullMask, lane, 3))
LANE_CASE(shfl_down_width, __shfl_down_sync(kFullMask, lane, 3, 8))
LANE_CASE(shfl_int64, __shfl_xor_sync(kFullMask, -(int64_t{lane} << 40) - lane, 1))
LANE_CASE(shfl_float, 4 * __shfl_xor_sync(kFullMask, lane + 0.25f, 1))
LANE_CASE(shfl_double, 0x1p40 * __shfl_xor_sync(kFullMask, lane + 0x1p-40, 1))
LANE_CASE(ballot, __ballot_sync(kFullMask, lane & 2))
LANE_CASE(ballot_by_halves, __ballot_sync(lane < 16 ? 0xffff : 0xffff0000, lane & 2))
LANE_CASE(ballot_after_exits, lane % 2 ? 0 : __ballot_sync(kFullMask, 1))
LANE_CASE(any_true, __any_sync(kFullMask, lane == 7))
LANE_CASE(any_false, __any_sync(kFullMask, 0))
LANE_CASE(all_true, __all_sync(kFullMask, lane + 1))
LANE_CASE(all_false, __all_sync(kFullMask, lane != 7))
LANE_CASE(match_any, __match_any_sync(kFullMask, int64_t{lane % 4} << 32))
LANE_CASE(popc, __popc(kFullMask << lane))
LANE_CASE(first_set, __ffs(lane))
LANE_CASE(clz, __clz(lane))
LANE_CASE(min_max_skip_nan, min(NAN, 1.f) + min(2.f, NAN) + max(NAN, 4.) + max(8., NAN))
LANE_CASE(min_max, min(lane, 9) + max(int64_t{lane}, int64_t{20}))
LANE_CASE(float_bits, __float_as_uint(2 * __uint_as_float(0x3f800000)))
LANE_CASE(double_bits, __double_as_longlong(2 * __longlong_as_double(0x3ffLL << 52)))
LANE_CASE(architecture, __CUDA_ARCH__)
#if __CUDA_ARCH__ >= 800
LANE_CASE(reduce_min, __reduce_min_sync(kFullMask, (lane ^ 9u) * 0x8000000 + 5))
LANE_CASE(reduce_max, __reduce_max_sync(kFullMask, (lane ^ 9u) * 0x8000000 + 5))
#endif

// Lane 0 is named by a full-warp collective while it still waits in a smaller one.
KERNEL_CASE(nested_masks, 1, 32) {
  int value = threadIdx.x;
  if (threadIdx.x % 31 == 0) value = __shfl_xor_sync(0x80000001, value, 31);
  out[threadIdx.x] = __shfl_sync(kFullMask, value, 0);
}

// Sums the indices of the first 512 threads; the other warps leave before the barriers.
KERNEL_CASE(block_sum, 3, 1024, 48 << 10) {
  if (threadIdx.x >= 512) return;
  int* sums = shared<int>();
  sums[threadIdx.x] = threadIdx.x;
#pragma unroll
  for (unsigned half = 256; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
  }
  if (threadIdx.x == 0) out[blockIdx.x] = sums[0];
}

// Records when each thread runs. Its blocks end in a partial warp.
KERNEL_CASE(turns, dim3(3, 2), dim3(10, 4)) {
  const unsigned block = blockIdx.y * gridDim.x + blockIdx.x;
  const unsigned thread = (block * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  out[thread] = atomicAdd(reinterpret_cast<unsigned long long*>(out + kOutputs - 1), 1);
}

KERNEL_CASE(atomics, 1, 1, sizeof(int)) {
  int* counter = shared<int>();
  *counter = 5;
  out[0] = atomicSub(counter, 7);
  out[1] = atomicAdd(counter, 3);
  out[2] = *counter;
}

HOST_CASE(host_threads) {
  const auto sum_often = [](Output* sums) {
    for (int i = 0; i < 10; ++i) sums[3] += block_sum(sums) == cudaSuccess;
  };
  std::thread other(sum_often, out + 4);
  sum_often(out);
  other.join();
  return cudaGetLastError();
}

template <typename Call>
cudaError_t call_twice(Call call) {
  size_t bytes = 0;
  if (const cudaError_t error = call(nullptr, bytes)) return error;
  std::vector<char> temp(bytes);
  return call(temp.data(), bytes);
}

cudaError_t sort_six(Output* out, int begin_bit, int end_bit) {
  const Output keys[] = {13, -2, 4, 11, 5, 2}, values[] = {0, 1, 2, 3, 4, 5};
  return call_twice([&](void* temp, size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(temp, bytes, keys, out, values, out + 6, 6, begin_bit,
                                           end_bit, nullptr);
  });
}

HOST_CASE(sort_all_bits) { return sort_six(out, 0, 64); }
HOST_CASE(sort_some_bits) { return sort_six(out, 1, 3); }

HOST_CASE(inclusive_sum) {
  const int values[] = {3, 1, 4, 1};
  return call_twice([&](void* temp, size_t& bytes) {
    return cub::DeviceScan::InclusiveSum(temp, bytes, values, out, 4, nullptr);
  });
}

HOST_CASE(exclusive_sum_in_place) {
  for (int i = 0; i < 4; ++i) out[i] = i + 1;
  return call_twice([&](void* temp, size_t& bytes) {
    return cub::DeviceScan::ExclusiveSum(temp, bytes, out, out, 4, nullptr);
  });
}

}  // namespace gtsops::cuda
