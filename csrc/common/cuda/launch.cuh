// Launches, shared memory and device assertions.
#pragma once

#include <cuda_runtime.h>

#undef NDEBUG  // Device assertions guard memory accesses, so release builds keep them.
#include <cassert>

#include "common/device.h"
#include "common/view.h"

namespace gtsops::cuda {

inline constexpr int kWarpSize = 32;

// Small blocks, because a warp's work varies and a block lasts as long as its slowest.
inline constexpr int kWarpsPerBlock = 4;
inline constexpr int kBlockSize = kWarpsPerBlock * kWarpSize;

// Without the second bound, the assembler spills registers to fit in more blocks.
#define GTSOPS_KERNEL __global__ void __launch_bounds__(kBlockSize, 1)
#define GTSOPS_DEVICE __device__ __forceinline__

void check(cudaError_t status);

// Queues a device assertion that the batch's lengths are valid. Later kernels rely on it.
void assert_valid(const Cuda& device, const Batch& batch);

struct Grid {
  int64_t blocks;
  int threads = kBlockSize;
  int shared_bytes = 0;
  int layers = 1;  // gridDim.y
};

inline Grid thread_for_each(int64_t items) { return {ceil_div(items, kBlockSize)}; }

inline Grid warp_for_each(int64_t items, int shared_bytes_a_warp = 0, int layers = 1) {
  return {ceil_div(items, kWarpsPerBlock), kBlockSize, kWarpsPerBlock * shared_bytes_a_warp,
          layers};
}

template <class... Parameters, class... Arguments>
void launch(const Cuda& device, const Grid& grid, void (*kernel)(Parameters...),
            const Arguments&... arguments) {
  if (grid.blocks == 0 || grid.layers == 0) return;
  cudaLaunchConfig_t config{};
  // Too many blocks must fail the launch, not wrap around.
  config.gridDim = dim3(unsigned(lesser<int64_t>(grid.blocks, ~0u)), grid.layers);
  config.blockDim = dim3(grid.threads);
  config.dynamicSmemBytes = grid.shared_bytes;
  config.stream = static_cast<cudaStream_t>(device.stream);
  check(cudaLaunchKernelEx(&config, kernel, arguments...));
}

GTSOPS_DEVICE int lane_id() { return threadIdx.x % kWarpSize; }
GTSOPS_DEVICE int warp_id() { return threadIdx.x / kWarpSize; }
GTSOPS_DEVICE int64_t thread_item() { return int64_t{blockIdx.x} * kBlockSize + threadIdx.x; }
GTSOPS_DEVICE int64_t warp_item() { return int64_t{blockIdx.x} * kWarpsPerBlock + warp_id(); }

template <class T>
GTSOPS_DEVICE T* shared_memory() {
  extern __shared__ __align__(16) unsigned char dynamic_shared[];
  return reinterpret_cast<T*>(dynamic_shared);
}

}  // namespace gtsops::cuda

#define GTSOPS_INSTANTIATE_CUDA(...) template void run(const __VA_ARGS__&, const Cuda&)
