// Kernel launch.
#pragma once

#include <utility>

#include "emulator/host_api.h"
#include "emulator/language.h"

struct cudaLaunchConfig_t {
  dim3 gridDim;
  dim3 blockDim;
  size_t dynamicSmemBytes;
  cudaStream_t stream;
  struct cudaLaunchAttribute* attrs;
  unsigned numAttrs;
};

namespace emulator {

// A kernel bound to its arguments: each thread calls run(closure).
struct Kernel {
  void (*run)(const void* closure);
  const void* closure;
};

cudaError_t launch(const cudaLaunchConfig_t& config, Kernel kernel);

}  // namespace emulator

template <typename... Params, typename... Args>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Params...),
                               Args&&... args) {
  static_assert((sizeof(Params) + ... + 0) <= 4096, "kernel parameters exceed 4 KB");
  // As in CUDA, the arguments convert to the parameter types once, and each thread gets a copy.
  return [&](Params... params) {
    const auto call = [&] { kernel(params...); };
    const auto run = [](const void* closure) { (*static_cast<decltype(&call)>(closure))(); };
    return emulator::launch(*config, {run, &call});
  }(std::forward<Args>(args)...);
}
