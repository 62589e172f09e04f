// Runs the threads of one block as fibers. The state is global, so launches must take turns.
#pragma once

#include "emulator/launch.h"
#include "schedule.h"
#include "warp.h"

namespace emulator {

inline constexpr unsigned kMaxBlockThreads = 1024;

// Runs the block that blockIdx and blockDim describe, to its end or to its first fault.
cudaError_t run_block(Kernel kernel, Schedule& schedule);

// The lane that is running, or null if the calling host thread is not inside a kernel.
const Lane* running_lane();

// Abandons the block from inside it: run_block() returns `error`, with `culprit` in the message.
[[noreturn, gnu::format(printf, 3, 4)]] void fail(const Lane& culprit, cudaError_t error,
                                                  const char* format, ...);

}  // namespace emulator
