// Repeatable samples, for choices that change only the time that a kernel takes.
#pragma once

#include "common/cpu/level.h"

namespace gtsops::GTSOPS_LEVEL {

class RandomPlaces {
 public:
  GTSOPS_INLINE int64_t below(int32_t count) {
    state_ = state_ * 1664525 + 1013904223;
    return uint64_t{state_} * count >> 32;
  }

 private:
  uint32_t state_ = 1;
};

}  // namespace gtsops::GTSOPS_LEVEL
