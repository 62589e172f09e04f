// Where an operator runs. An operator is a struct of arguments with two `run` functions: one that
// takes a `Cpu`, in op_cpu.cpp, and one that takes a `Cuda`, in op_cuda.cu.
#pragma once

#include <functional>

#include "common/portable.h"

namespace gtsops {

// Each op_cpu.cpp is compiled once for each of these instruction sets.
enum class CpuLevel { baseline, avx2, avx512 };

template <CpuLevel>
struct Cpu {
  int threads;
};

struct Cuda {
  void* stream;
  // Device memory from torch's allocator, which lasts until the operator returns.
  std::function<void*(int64_t bytes)> allocate_bytes;

  template <class T>
  T* allocate(int64_t count) const {
    return static_cast<T*>(allocate_bytes(count * sizeof(T)));
  }
};

// Makes a CUDA device current for as long as it lives.
class CudaDeviceGuard {
 public:
  explicit CudaDeviceGuard(int device);
  ~CudaDeviceGuard();
  CudaDeviceGuard(const CudaDeviceGuard&) = delete;

 private:
  int device_;
  int previous_;
};

}  // namespace gtsops
