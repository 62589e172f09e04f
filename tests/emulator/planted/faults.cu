// Each case here has one planted fault.
#include <cassert>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "case.h"

namespace gtsops::cuda {

KERNEL_CASE(barrier_in_half_a_warp, 1, 64) {
  if (threadIdx.x < 48) __syncthreads();
}

KERNEL_CASE(two_barriers, 1, 64) {
  if (threadIdx.x < 32) {
    __syncthreads();
  } else {
    __syncthreads();
  }
}

KERNEL_CASE(two_call_sites, 1, 32) {
  if (threadIdx.x % 2) {
    __shfl_sync(kFullMask, 1, 0);
  } else {
    __shfl_sync(kFullMask, 1, 0);
  }
}

KERNEL_CASE(two_collectives, 1, 32) {
  threadIdx.x % 2 ? __any_sync(kFullMask, 1) : __all_sync(kFullMask, 1);
}

KERNEL_CASE(collective_against_barrier, 1, 32) {
  if (threadIdx.x < 16) __syncwarp();
  __syncthreads();
}

KERNEL_CASE(mask_omits_caller, 1, 32) { __ballot_sync(0xffff, 1); }

KERNEL_CASE(masks_disagree, 1, 32) { __syncwarp(threadIdx.x == 0 ? 0x3 : kFullMask); }

KERNEL_CASE(shuffle_from_exited_lane, 1, 32) {
  if (threadIdx.x < 31) __shfl_down_sync(kFullMask, 1, 1);
}

KERNEL_CASE(shuffle_from_outside_mask, 1, 32) {
  if (threadIdx.x < 16) __shfl_sync(0xffff, 1, 20);
}

KERNEL_CASE(shuffle_width, 1, 32) { __shfl_sync(kFullMask, 1, 0, 12); }

KERNEL_CASE(empty_grid, 0, 32) {}
KERNEL_CASE(empty_block, 1, 0) {}
KERNEL_CASE(wide_grid, 1u << 31, 32) {}
KERNEL_CASE(tall_grid, dim3(1, 65536), 32) {}
KERNEL_CASE(large_block, 1, dim3(33, 32)) {}
KERNEL_CASE(large_shared_memory, 1, 32, (48 << 10) + 1) {}

KERNEL_CASE(stack_overflow, 1, 64) {
  __syncthreads();
  volatile char large[1 << 20];
  large[threadIdx.x] = 1;
  out[0] = large[threadIdx.x];
}

struct alignas(16) Pack {
  Output values[2];
};

KERNEL_CASE(misaligned_load, 1, 32, sizeof(Pack)) {
  *shared<Pack>() = *reinterpret_cast<const Pack*>(out + threadIdx.x);
}

KERNEL_CASE(misaligned_store, 1, 32) { *reinterpret_cast<Pack*>(out + threadIdx.x) = {{1, 2}}; }

KERNEL_CASE(failed_assert, 3, 64) {
  __syncthreads();
  assert((blockIdx.x != 1 || threadIdx.x != 37) && "index out of range");
  __syncthreads();
}

KERNEL_CASE(wild_pointer, 1, 32) { *reinterpret_cast<Output*>(out[0] + 64) = 1; }

KERNEL_CASE(division_by_zero, 1, 32) { out[1] = threadIdx.x / out[0]; }

KERNEL_CASE(shared_write_overrun, 2, 32, 31 * sizeof(int)) { shared<int>()[threadIdx.x] = 0; }
KERNEL_CASE(shared_read_overrun, 1, 32, 31 * sizeof(int)) { out[0] += shared<int>()[threadIdx.x]; }
KERNEL_CASE(global_write_overrun, 1, 32) { out[kOutputs - 31 + threadIdx.x] = 1; }
KERNEL_CASE(global_read_overrun, 1, 32) { out[0] += out[kOutputs - 31 + threadIdx.x]; }

// Each block reads before it writes, so the second could see what the first left.
KERNEL_CASE(uninitialised_shared_memory, 2, 1, sizeof(double)) {
  out[3 * blockIdx.x] = isnan(*shared<float>());
  out[3 * blockIdx.x + 1] = isnan(*shared<double>());
  out[3 * blockIdx.x + 2] = *shared<int>() < -1;
  *shared<double>() = 0;
}

KERNEL_CASE(missing_syncthreads, 1, 64, 64 * sizeof(int)) {
  shared<int>()[threadIdx.x] = threadIdx.x;
  __syncwarp();
  out[threadIdx.x] = shared<int>()[threadIdx.x ^ 32];
}

KERNEL_CASE(missing_syncwarp, 1, 32, 32 * sizeof(int)) {
  shared<int>()[threadIdx.x] = threadIdx.x;
  out[threadIdx.x] = shared<int>()[threadIdx.x ^ 1];
}

KERNEL_CASE(warps_share_scratch, 1, 256, 32 * sizeof(int)) {
  shared<int>()[threadIdx.x % 32] = threadIdx.x;
  __syncwarp();
  out[threadIdx.x] = shared<int>()[threadIdx.x % 32];
}

HOST_CASE(short_temp_storage) {
  size_t bytes = 0;
  cub::DeviceScan::InclusiveSum(nullptr, bytes, out, out, 8);
  return cub::DeviceScan::InclusiveSum(out + 8, --bytes, out, out, 8);
}

HOST_CASE(sort_in_place) {
  size_t bytes = 1024;
  return cub::DeviceRadixSort::SortPairs(out + 24, bytes, out, out, out + 8, out + 16, 8);
}

HOST_CASE(sort_past_the_key) {
  size_t bytes = 0;
  return cub::DeviceRadixSort::SortPairs(nullptr, bytes, out, out, out, out, 8, 0, 65);
}

}  // namespace gtsops::cuda
