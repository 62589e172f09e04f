#include "emulator/launch.h"

#include <mutex>

#include "block.h"
#include "schedule.h"
#include "shared_memory.h"
#include "traps.h"

namespace emulator {
namespace {

std::mutex device_mutex;
Schedule schedule;

uint64_t volume(dim3 size) { return uint64_t{size.x} * size.y * size.z; }

bool fits(dim3 size, dim3 limit) {
  return size.x <= limit.x && size.y <= limit.y && size.z <= limit.z;
}

const char* broken_limit(const cudaLaunchConfig_t& config) {
  if (!fits(config.gridDim, {0x7fffffff, 65535, 65535})) return "grid too large";
  if (volume(config.gridDim) == 0) return "empty grid";
  if (!fits(config.blockDim, {kMaxBlockThreads, kMaxBlockThreads, 64}) ||
      volume(config.blockDim) > kMaxBlockThreads) {
    return "too many threads";
  }
  if (volume(config.blockDim) == 0) return "empty block";
  if (config.dynamicSmemBytes > SharedMemory::kMaxBytes) return "too much shared memory";
  return nullptr;
}

}  // namespace

cudaError_t launch(const cudaLaunchConfig_t& config, Kernel kernel) {
  const dim3 grid = config.gridDim, block = config.blockDim;
  if (const char* limit = broken_limit(config)) {
    return report(cudaErrorInvalidConfiguration,
                  "invalid launch: %s; grid (%u, %u, %u), block (%u, %u, %u), %zu shared bytes",
                  limit, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                  config.dynamicSmemBytes);
  }
  const std::lock_guard lock(device_mutex);
  const SignalTraps traps;
  const SharedMemory shared(config.dynamicSmemBytes);
  gridDim = grid;
  blockDim = block;
  for (const uint64_t index : schedule.arrange(volume(grid))) {
    const uint64_t row = index / grid.x;
    blockIdx = {unsigned(index % grid.x), unsigned(row % grid.y), unsigned(row / grid.y)};
    shared.poison();
    if (const cudaError_t error = run_block(kernel, schedule)) return error;
  }
  return shared.check_bounds();
}

}  // namespace emulator

void emulator_set_schedule(emulator::Order order, uint64_t seed) {
  const std::lock_guard lock(emulator::device_mutex);
  emulator::schedule = {order, seed};
}
