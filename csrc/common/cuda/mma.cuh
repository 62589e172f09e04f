// A warp's matrix product in TF32, on tensor cores where the GPU has them.
#pragma once

#include "common/cuda/warp.cuh"

namespace gtsops::cuda {

// The relative errors of `to_tf32`, and of each step of a sum, which tensor cores truncate.
inline constexpr float kTf32Error = 0x1p-11f;
inline constexpr float kMmaSumError = 0x1p-22f;

// Rounds to the 11 significant bits that tensor cores read. The value must be finite.
GTSOPS_DEVICE float to_tf32(float value) {
  return bit_cast<float>((bit_cast<uint32_t>(value) + 0x1000) & ~0x1fffu);
}

// A lane's place in the operands.
GTSOPS_DEVICE int mma_row() { return lane_id() / 4; }
GTSOPS_DEVICE int mma_quad() { return lane_id() % 4; }

// C (16 x 8) += A (16 x 8) B^T (8 x 8). With r = mma_row() and q = mma_quad(), a lane holds
//
//   a: A[r][q], A[r + 8][q], A[r][q + 4], A[r + 8][q + 4]
//   b: B[r][q], B[r][q + 4]
//   c: C[r][2 q], C[r][2 q + 1], C[r + 8][2 q], C[r + 8][2 q + 1]
GTSOPS_DEVICE void add_product(float (&c)[4], const float (&a)[4], const float (&b)[2]) {
#if defined(__CUDACC__) && __CUDA_ARCH__ >= 800
  const auto bits = [](float value) { return bit_cast<uint32_t>(value); };
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(bits(a[0])), "r"(bits(a[1])), "r"(bits(a[2])), "r"(bits(a[3])), "r"(bits(b[0])),
        "r"(bits(b[1])));
#else
  struct Two {
    float at[2];
  };
  const auto fetch = [](float first, float second, int lane) {
    return bit_cast<Two>(shuffle(bit_cast<uint64_t>(Two{{first, second}}), lane));
  };
#pragma unroll 1
  for (int q = 0; q < 4; ++q) {
    const Two upper = fetch(a[0], a[2], mma_row() * 4 + q);
    const Two lower = fetch(a[1], a[3], mma_row() * 4 + q);
#pragma unroll
    for (int j = 0; j < 2; ++j) {
      const Two column = fetch(b[0], b[1], (2 * mma_quad() + j) * 4 + q);
      c[j] = fma(upper.at[1], column.at[1], fma(upper.at[0], column.at[0], c[j]));
      c[j + 2] = fma(lower.at[1], column.at[1], fma(lower.at[0], column.at[0], c[j + 2]));
    }
  }
#endif
}

}  // namespace gtsops::cuda
