// Sorting and scanning by CUB, which is slow to compile and so is instantiated once.
#pragma once

#include "common/cuda/launch.cuh"

namespace gtsops::cuda {

// Kernels fill `keys` and `values`; `sort` orders them stably into the `sorted_` arrays.
class PairSorter {
 public:
  PairSorter(const Cuda& device, int64_t count, int key_bits);
  void sort() const;

  uint64_t *keys, *sorted_keys;
  int64_t *values, *sorted_values;

 private:
  cudaError_t call(void* scratch, size_t& bytes) const;

  cudaStream_t stream_;
  int64_t count_;
  int key_bits_;
  size_t scratch_bytes_ = 0;
  void* scratch_;
};

void exclusive_sum_in_place(const Cuda& device, unsigned long long* values, int64_t count);

}  // namespace gtsops::cuda
