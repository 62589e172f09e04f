// CUB's two-call protocol: a call with no storage asks for its size, and the next does the work.
#pragma once

#include <cstring>

#include "emulator/host_api.h"

namespace emulator {

template <typename Work>
cudaError_t with_temp_storage(void* storage, size_t& bytes, size_t item_bytes, Work work) {
  const size_t needed = 256 + item_bytes;  // Never zero, as in CUB.
  if (storage == nullptr) {
    bytes = needed;
    return cudaSuccess;
  }
  if (bytes < needed) {
    return report(cudaErrorInvalidValue, "CUB needs %zu bytes of temporary storage, got %zu",
                  needed, bytes);
  }
  std::memset(storage, 0xa5, needed);  // Exposes storage that is too short, or still in other use.
  return work();
}

}  // namespace emulator
