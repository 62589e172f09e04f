// The instruction set that this translation unit is compiled for.
//
// Code built for a level lives in `namespace gtsops::GTSOPS_LEVEL`, so that the linker cannot take
// one level's copy of an inline function for another's.
#pragma once

#include "common/device.h"

namespace gtsops::GTSOPS_LEVEL {

inline constexpr CpuLevel kLevel = CpuLevel::GTSOPS_LEVEL;

#if defined(__AVX512F__)
inline constexpr int kRegisterBytes = 64;
#elif defined(__AVX2__)
inline constexpr int kRegisterBytes = 32;
#else
inline constexpr int kRegisterBytes = 16;
#endif

}  // namespace gtsops::GTSOPS_LEVEL

#define GTSOPS_INSTANTIATE_CPU(...) \
  template void run(const __VA_ARGS__&, Cpu<CpuLevel::GTSOPS_LEVEL>)
