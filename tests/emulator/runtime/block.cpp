#include "block.h"

#include <pthread.h>

#include <atomic>
#include <cstdarg>
#include <cstdio>

namespace emulator {
namespace {

Warp warps[kMaxBlockThreads / warpSize];
unsigned started_fibers = 0;  // These wait in lane_main() for the next block.
Fiber host;
std::atomic<pthread_t> host_thread;  // Not thread_local: a signal handler reads it.

struct {
  Kernel kernel;
  Schedule* schedule;
  unsigned launched_warps;
  Warp* warp;
  Lane* lane;
  unsigned lane_bit;
  cudaError_t status;
} block;

const Lane& first_lane(const Warp& warp, unsigned lanes) {
  return warp.lanes[__builtin_ctz(lanes)];
}

unsigned warps_with(unsigned Warp::* lanes) {
  unsigned found = 0;
  for_each_bit(block.launched_warps, [&](int i) { found |= unsigned{warps[i].*lanes != 0} << i; });
  return found;
}

// No thread can run, so a lane that still waits in a collective would wait for ever.
void require_no_stranded_collective(const Warp& warp) {
  if (warp.in_collective == 0) return;
  const Lane& lane = first_lane(warp, warp.in_collective);
  const Call& call = lane.call;
  for_each_bit(call.mask & warp.live, [&](int i) {
    const Call& other = warp.lanes[i].call;
    require_same_call(lane, warp.lanes[i]);
    if (other.mask != call.mask) {
      fail(lane, cudaErrorLaunchFailure,
           "wrong lane mask: %s at %s:%d has mask 0x%08x, but 0x%08x in lane %d", call.name(),
           call.site.file, call.site.line, call.mask, other.mask, i);
    }
  });
}

// Once no thread can run, lets those in the barrier go on. Returns their warps.
unsigned release_barrier() {
  for_each_bit(block.launched_warps, [](int i) { require_no_stranded_collective(warps[i]); });
  const unsigned waiting = warps_with(&Warp::in_barrier);
  for_each_bit(waiting, [&](int index) {
    Warp& warp = warps[index];
    const Lane& leader = warps[__builtin_ctz(waiting)].lanes[0];
    if (warp.in_barrier != warp.launched) {
      const Lane& lane = first_lane(warp, warp.in_barrier);
      fail(lane, cudaErrorLaunchFailure,
           "divergent barrier: lanes 0x%08x exited without reaching __syncthreads at %s:%d",
           warp.launched & ~warp.in_barrier, lane.call.site.file, lane.call.site.line);
    }
    for (int i = 0; i < __popc(warp.launched); ++i) require_same_call(warp.lanes[i], leader);
    warp.runnable = std::exchange(warp.in_barrier, 0);
  });
  return waiting;
}

// Suspends `from` in favour of a runnable lane of the current warp. Each caller reaches the switch
// by tail calls, so that the lane resumes in its kernel without a mispredicted return.
inline uint64_t switch_lane(Fiber& from) {
  Warp& warp = *block.warp;
  const int index = block.schedule->pick(warp.runnable);
  Lane& next = warp.lanes[index];
  block.lane = &next;
  block.lane_bit = 1u << index;
  warp.runnable &= ~block.lane_bit;
  threadIdx = next.thread_index;
  return from.switch_to(next.fiber, next.result);
}

// Suspends `from` in favour of any warp, or of the host once all threads have exited.
[[gnu::noinline]] uint64_t switch_warp(Fiber& from) {
  unsigned candidates = warps_with(&Warp::runnable);
  if (candidates == 0) candidates = release_barrier();
  if (candidates == 0) return from.switch_to(host);
  block.warp = &warps[block.schedule->pick(candidates)];
  return switch_lane(from);
}

inline uint64_t give_way() {
  Fiber& fiber = block.lane->fiber;
  return block.warp->runnable != 0 ? switch_lane(fiber) : switch_warp(fiber);
}

// A warp that runs far ahead exposes a missing barrier; warps that alternate expose shared scratch.
[[gnu::noinline]] uint64_t complete_and_give_way() {
  block.warp->complete_collective(*block.lane);
  return block.schedule->interleaves_warps() ? switch_warp(block.lane->fiber) : give_way();
}

[[gnu::noinline]] uint64_t fail_for_omitted_caller() {
  const Call& call = block.lane->call;
  fail(*block.lane, cudaErrorLaunchFailure,
       "wrong lane mask: %s at %s:%d has mask 0x%08x, which omits the caller", call.name(),
       call.site.file, call.site.line, call.mask);
}

void exit_lane() {
  Warp& warp = *block.warp;
  warp.live &= ~block.lane_bit;
  // Collectives do not wait for lanes that have exited.
  for_each_bit(warp.in_collective, [&](int i) {
    if (warp.in_collective >> i & 1) warp.complete_collective(warp.lanes[i]);
  });
  give_way();
}

[[noreturn]] void lane_main() {
  block.lane->fiber.finish_switch();
  for (;;) {
    block.kernel.run(block.kernel.closure);
    exit_lane();
  }
}

Lane& lane_of_thread(unsigned thread) { return warps[thread / warpSize].lanes[thread % warpSize]; }

// Numbers the threads with x varying fastest, and makes them all runnable.
void reset_warps() {
  unsigned threads = 0;
  for (unsigned z = 0; z < blockDim.z; ++z) {
    for (unsigned y = 0; y < blockDim.y; ++y) {
      for (unsigned x = 0; x < blockDim.x; ++x) lane_of_thread(threads++).thread_index = {x, y, z};
    }
  }
  block.launched_warps = 0;
  for (unsigned index = 0; index * warpSize < threads; ++index) {
    Warp& warp = warps[index];
    const unsigned lanes = min(threads - index * warpSize, warpSize);
    warp.launched = warp.live = warp.runnable = ~0u >> (warpSize - lanes);
    warp.in_collective = warp.in_barrier = 0;
    block.launched_warps |= 1u << index;
  }
}

}  // namespace

cudaError_t run_block(Kernel kernel, Schedule& schedule) {
  for (; started_fibers < blockDim.x * blockDim.y * blockDim.z; ++started_fibers) {
    if (!lane_of_thread(started_fibers).fiber.restart(lane_main)) {
      return report(cudaErrorLaunchFailure, "out of memory for the stacks of emulated threads");
    }
  }
  block.kernel = kernel;
  block.schedule = &schedule;
  block.status = cudaSuccess;
  reset_warps();
  host_thread = pthread_self();
  switch_warp(host);
  host_thread = pthread_t{};
  return block.status;
}

const Lane* running_lane() { return host_thread == pthread_self() ? block.lane : nullptr; }

void fail(const Lane& culprit, cudaError_t error, const char* format, ...) {
  static char fault[1536];
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(fault, sizeof(fault), format, arguments);
  va_end(arguments);
  const uint3 thread = culprit.thread_index;
  block.status = report(error, "%s; block (%u, %u, %u), thread (%u, %u, %u)", fault, blockIdx.x,
                        blockIdx.y, blockIdx.z, thread.x, thread.y, thread.z);
  started_fibers = 0;  // They are stuck in the middle of this kernel.
  block.lane->fiber.switch_to(host);
  __builtin_unreachable();
}

void barrier(Site site) {
  block.lane->call = {site, Operation::kSyncThreads, ~0u, {}, 0};
  block.warp->in_barrier |= block.lane_bit;
  give_way();
}

uint64_t collective(Operation operation, unsigned mask, uint64_t value, Site site,
                    ShuffleControl control) {
  block.lane->call = {site, operation, mask, control, value};
  if (!(mask & block.lane_bit)) return fail_for_omitted_caller();
  block.warp->in_collective |= block.lane_bit;
  return block.warp->has_gathered(mask) ? complete_and_give_way() : give_way();
}

}  // namespace emulator
