// The dynamic shared memory of a launch.
#pragma once

#include <cstddef>

#include "emulator/host_api.h"

namespace emulator {

class SharedMemory {
 public:
  static constexpr size_t kMaxBytes = 48 << 10;

  explicit SharedMemory(size_t bytes);

  // Erases what the previous block left.
  void poison() const;

  // Fails if any block has written past the requested size.
  cudaError_t check_bounds() const;

 private:
  size_t bytes_;
};

}  // namespace emulator
