// Host-only geometry takes one cloud a call, on threads that gtsops._host runs.
#pragma once

#include <array>
#include <stdexcept>
#include <vector>

#include "common/view.h"

namespace gtsops {

// Set by another thread after Ctrl-C, or after another cloud has failed.
struct Interrupt {
  const int64_t* flag;

  // One load. Call it at least every few milliseconds of work.
  GTSOPS_INLINE void poll() const {
    if (__atomic_load_n(flag, __ATOMIC_RELAXED)) throw std::runtime_error("interrupted");
  }
};

// A result whose length is not known in advance.
template <size_t Width>
using IndexRows = std::vector<std::array<int32_t, Width>>;

}  // namespace gtsops
