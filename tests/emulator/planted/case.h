// Small kernels that test_emulator.py runs by name.
#pragma once

#include <cuda_runtime.h>

namespace gtsops::cuda {

constexpr unsigned kFullMask = ~0u;
constexpr int kOutputs = 2048;

// `out` is a zeroed heap array of kOutputs values, which the program prints.
using Output = long long;
using Case = cudaError_t (*)(Output* out);

bool add_case(const char* name, Case run);

template <typename T>
__device__ T* shared() {
  extern __shared__ __align__(16) unsigned char dynamic_shared[];
  return reinterpret_cast<T*>(dynamic_shared);
}

inline cudaError_t launch(void (*kernel)(Output*), Output* out, dim3 grid, dim3 block,
                          size_t shared_bytes = 0) {
  const cudaLaunchConfig_t config = {grid, block, shared_bytes, nullptr, nullptr, 0};
  return cudaLaunchKernelEx(&config, kernel, out);
}

}  // namespace gtsops::cuda

// Both macros are followed by a function body that sees `out`.
#define HOST_CASE(name)                                   \
  static cudaError_t name(Output* out);                   \
  static const bool name##_added = add_case(#name, name); \
  static cudaError_t name([[maybe_unused]] Output* out)

// The arguments after the name are the grid, the block and, if any, the bytes of shared memory.
#define KERNEL_CASE(name, ...)                                        \
  static __global__ void name##_kernel(Output* out);                  \
  HOST_CASE(name) { return launch(name##_kernel, out, __VA_ARGS__); } \
  static __global__ void name##_kernel([[maybe_unused]] Output* out)
