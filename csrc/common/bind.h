// The Python boundary: checks an operator's views, and sends it to its device.
#pragma once

#include <stdexcept>
#include <string>
#include <type_traits>

#include "common/casters.h"

namespace gtsops {

// Offsets are 64-bit, but slots are numbered in 32 bits, as are axes, with up to 4 values for each.
inline constexpr int64_t kMostColumns = (int64_t{1} << 31) - (1 << 16);
inline constexpr int64_t kMostAxes = 1 << 28;

inline void check_width(int64_t width, int64_t most, const char* what) {
  if (width <= most) return;
  throw std::length_error("an input may have " + std::to_string(most) + what + "; got " +
                          std::to_string(width));
}

template <class T>
void check(const Target& target, const View<T>& view) {
  if (view.device != target.device) throw std::invalid_argument("tensors are on different devices");
  if (std::is_const_v<T> && view.rows > 0) check_width(view.width, kMostColumns, " entries a row");
}

inline void check(const Target& target, const Batch& batch) {
  if (!batch.bounds.data) return;
  check(target, batch.bounds);
  if (!target.allocate.is_none()) return;  // CUDA kernels assert this, so the host need not wait.
  for (int64_t cloud = 0; cloud < batch.clouds; ++cloud) {
    if (batch.valid(cloud)) continue;
    const std::string got =
        batch.packed && batch.size(cloud) >= 0
            ? "a sum of " + std::to_string(batch.bounds.data[batch.clouds - 1])
            : std::to_string(batch.size(cloud)) + " for cloud " + std::to_string(cloud);
    throw std::invalid_argument(kBadLengths + ("; got " + got) +
                                " with N = " + std::to_string(batch.longest));
  }
}

template <class T>
void check(const Target& target, const Clouds<T>& clouds) {
  check_width(clouds.points.width, kMostAxes, " axes or channels");
  check(target, clouds.points);
  check(target, clouds.batch);
}

template <class T>
void check(const Target& target, const Neighbors<T>& neighbors) {
  check(target, neighbors.index);
  check(target, neighbors.sq_distance);
}

template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
void check(const Target&, T) {}

template <class Op>
void run_on_cpu([[maybe_unused]] const Op& op, [[maybe_unused]] const Target& target) {
#ifdef GTSOPS_X86
  if (target.level == CpuLevel::avx512) return run(op, Cpu<CpuLevel::avx512>{target.threads});
  if (target.level == CpuLevel::avx2) return run(op, Cpu<CpuLevel::avx2>{target.threads});
#endif
#ifdef GTSOPS_WITH_CPU
  run(op, Cpu<CpuLevel::baseline>{target.threads});
#else
  throw std::runtime_error("this emulator was built without CPU kernels");
#endif
}

template <class Op>
void run_on_cuda([[maybe_unused]] const Op& op, [[maybe_unused]] const Target& target) {
#ifdef GTSOPS_WITH_CUDA
  const CudaDeviceGuard guard(target.device);
  run(op, Cuda{reinterpret_cast<void*>(target.stream), [&](int64_t bytes) -> void* {
                 const py::gil_scoped_acquire gil;
                 return reinterpret_cast<void*>(py::cast<uintptr_t>(target.allocate(bytes)));
               }});
#else
  throw std::runtime_error("gtsops was built without CUDA");
#endif
}

// Defines `name(target, fields...)`, which runs `Op{fields...}` without the GIL.
template <class Op, class... Fields>
void define(py::module_& module, const char* name) {
  module.def(name, [](const Target& target, const Fields&... fields) {
    (check(target, fields), ...);
    const py::gil_scoped_release unlocked;
    const Op op{fields...};
    target.allocate.is_none() ? run_on_cpu(op, target) : run_on_cuda(op, target);
  });
}

}  // namespace gtsops
