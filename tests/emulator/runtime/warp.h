// The state of a warp, and what its lanes compute when they meet.
#pragma once

#include "emulator/collectives.h"
#include "fiber.h"

namespace emulator {

// The barrier or collective that a lane waits in.
struct Call {
  Site site;
  Operation operation;
  unsigned mask;
  ShuffleControl control;
  uint64_t value;

  const char* name() const;
};

struct Lane {
  Fiber fiber;
  uint3 thread_index;
  Call call;
  uint64_t result;
};

// Each mask has a bit for each lane.
struct Warp {
  unsigned launched;
  unsigned live;  // Each live lane is running, or in one of the next three sets.
  unsigned runnable;
  unsigned in_collective;
  unsigned in_barrier;
  Lane lanes[warpSize];

  // Cheap enough for every arrival; complete_collective() has the last word.
  bool has_gathered(unsigned mask) const { return (mask & live & ~in_collective) == 0; }

  // If all live lanes in the mask of `lane` wait with that same mask, gives each its result and
  // makes it runnable.
  void complete_collective(const Lane& lane);
};

// Fails the launch unless the two lanes wait in the same call.
void require_same_call(const Lane& a, const Lane& b);

template <typename Visit>
void for_each_bit(unsigned bits, Visit visit) {
  for (; bits != 0; bits &= bits - 1) visit(__builtin_ctz(bits));
}

}  // namespace emulator
