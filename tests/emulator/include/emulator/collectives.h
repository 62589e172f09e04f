// Barriers and warp collectives: the only points at which one thread gives way to another.
#pragma once

#include <cstdint>

#include "emulator/intrinsics.h"
#include "emulator/language.h"

namespace emulator {

// As a default argument, Site::here() is the caller's place in the source. A return address would
// not do: the optimiser merges and duplicates calls.
struct Site {
  const char* file;
  int line;

  static constexpr Site here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
  }
};

enum class Operation : uint8_t {
  kSyncThreads,
  kSyncWarp,
  kShuffle,
  kShuffleXor,
  kShuffleUp,
  kShuffleDown,
  kBallot,
  kAny,
  kAll,
  kMatchAny,
  kReduceMin,
  kReduceMax,
};

struct ShuffleControl {
  unsigned operand;  // The source lane, the distance or the XOR mask.
  int width;
};

void barrier(Site site);

// Waits for the live lanes in `mask`, and returns this lane's result.
uint64_t collective(Operation operation, unsigned mask, uint64_t value, Site site,
                    ShuffleControl control = {});

template <typename T>
T shuffle(Operation operation, unsigned mask, T value, Site site, unsigned operand, int width) {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= sizeof(uint64_t));
  const auto bits = copy_bits<uint64_t>(value);
  return copy_bits<T>(collective(operation, mask, bits, site, {operand, width}));
}

}  // namespace emulator

inline void __syncthreads(emulator::Site site = emulator::Site::here()) { emulator::barrier(site); }

inline void __syncwarp(unsigned mask = ~0u, emulator::Site site = emulator::Site::here()) {
  emulator::collective(emulator::Operation::kSyncWarp, mask, 0, site);
}

template <typename T>
T __shfl_sync(unsigned mask, T value, int source_lane, int width = warpSize,
              emulator::Site site = emulator::Site::here()) {
  return emulator::shuffle(emulator::Operation::kShuffle, mask, value, site, source_lane, width);
}

template <typename T>
T __shfl_xor_sync(unsigned mask, T value, int lane_mask, int width = warpSize,
                  emulator::Site site = emulator::Site::here()) {
  return emulator::shuffle(emulator::Operation::kShuffleXor, mask, value, site, lane_mask, width);
}

template <typename T>
T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = warpSize,
                 emulator::Site site = emulator::Site::here()) {
  return emulator::shuffle(emulator::Operation::kShuffleUp, mask, value, site, delta, width);
}

template <typename T>
T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = warpSize,
                   emulator::Site site = emulator::Site::here()) {
  return emulator::shuffle(emulator::Operation::kShuffleDown, mask, value, site, delta, width);
}

inline unsigned __ballot_sync(unsigned mask, int predicate,
                              emulator::Site site = emulator::Site::here()) {
  return emulator::collective(emulator::Operation::kBallot, mask, predicate != 0, site);
}

inline int __any_sync(unsigned mask, int predicate, emulator::Site site = emulator::Site::here()) {
  return emulator::collective(emulator::Operation::kAny, mask, predicate != 0, site);
}

inline int __all_sync(unsigned mask, int predicate, emulator::Site site = emulator::Site::here()) {
  return emulator::collective(emulator::Operation::kAll, mask, predicate != 0, site);
}

template <typename T>
unsigned __match_any_sync(unsigned mask, T value, emulator::Site site = emulator::Site::here()) {
  const auto bits = emulator::copy_bits<uint64_t>(value);
  return emulator::collective(emulator::Operation::kMatchAny, mask, bits, site);
}

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
// Templates, so that a signed value is refused instead of being compared as unsigned.
template <typename T, typename = std::enable_if_t<std::is_same_v<T, unsigned>>>
T __reduce_min_sync(unsigned mask, T value, emulator::Site site = emulator::Site::here()) {
  return emulator::collective(emulator::Operation::kReduceMin, mask, value, site);
}

template <typename T, typename = std::enable_if_t<std::is_same_v<T, unsigned>>>
T __reduce_max_sync(unsigned mask, T value, emulator::Site site = emulator::Site::here()) {
  return emulator::collective(emulator::Operation::kReduceMax, mask, value, site);
}
#endif
