// CUDA's qualifiers, index types and built-in variables.
#pragma once

#define __global__
#define __device__
#define __host__
#define __grid_constant__
#define __launch_bounds__(...)
#define __forceinline__ inline
#define __align__(bytes) __attribute__((aligned(bytes)))

// Empty, because libstdc++ writes __attribute__((__noinline__)).
#define __noinline__

// Only an extern variable can be weak. So static shared memory fails to compile, where it would
// otherwise become a private array of each thread.
#define __shared__ __attribute__((weak))

struct uint3 {
  unsigned x, y, z;
};

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

// Plain globals suffice: one launch runs at a time, and one of its threads.
inline uint3 threadIdx, blockIdx;
inline dim3 blockDim, gridDim;
inline constexpr int warpSize = 32;
