#include "shared_memory.h"

#include <cstdint>
#include <cstring>

#include "asan.h"

// Leaves room to see an overrun of even the largest request.
constexpr size_t kCapacity = 2 * emulator::SharedMemory::kMaxBytes;

namespace gtsops::cuda {

// What the product's `extern __shared__` declaration links to.
alignas(16) unsigned char dynamic_shared[kCapacity];

}  // namespace gtsops::cuda

namespace emulator {
namespace {

using gtsops::cuda::dynamic_shared;

const unsigned char* poison_bytes() {
  static const struct Poison {
    uint32_t words[kCapacity / sizeof(uint32_t)];
    // NaN as float or double. As an index, far out of range and unlike the padding value -1.
    Poison() {
      for (uint32_t& word : words) word = 0xfffa5a5a;
    }
  } poison;
  return reinterpret_cast<const unsigned char*>(poison.words);
}

}  // namespace

SharedMemory::SharedMemory(size_t bytes) : bytes_(bytes) {
  ASAN_UNPOISON_MEMORY_REGION(dynamic_shared, kCapacity);
  std::memcpy(dynamic_shared, poison_bytes(), kCapacity);
  ASAN_POISON_MEMORY_REGION(dynamic_shared + bytes_, kCapacity - bytes_);
}

void SharedMemory::poison() const { std::memcpy(dynamic_shared, poison_bytes(), bytes_); }

cudaError_t SharedMemory::check_bounds() const {
  ASAN_UNPOISON_MEMORY_REGION(dynamic_shared, kCapacity);
  const unsigned char* poison = poison_bytes();
  if (std::memcmp(dynamic_shared + bytes_, poison + bytes_, kCapacity - bytes_) == 0) {
    return cudaSuccess;
  }
  size_t offset = bytes_;
  while (dynamic_shared[offset] == poison[offset]) ++offset;
  return report(cudaErrorIllegalAddress,
                "shared memory overrun: wrote byte %zu, but the launch asked for %zu bytes", offset,
                bytes_);
}

}  // namespace emulator
