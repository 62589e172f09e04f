// Persistent homology of the Vietoris-Rips filtration over Z/2, in dimensions 0 and 1.
#pragma once

#include "common/device.h"
#include "common/host.h"

namespace gtsops {

// Gives a row for each finite bar of positive length: the ends of the edge that it is born with,
// then those of the edge that it dies with. In dimension 0, a bar is born with a point, given
// twice. The points must be finite, and scaled so that no squared distance overflows.
struct RipsBars {
  Interrupt interrupt;
  View<const double> points;
  int dimension;
  IndexRows<4>* bars;
};

// Thrown before the cycles of one cloud take more memory than this. The size of a cloud does not
// bound them: with enough dimensions, N points can have N^2 / 4 bars.
struct TooManyCycles : std::length_error {
  static constexpr int64_t kBytes = int64_t{1} << 30;

  TooManyCycles()
      : std::length_error(
            "points has a cloud whose Rips cycles need over 1 GiB of memory: subsample it, or use "
            "filtration=\"alpha\"") {}
};

template <CpuLevel Level>
void run(const RipsBars&, Cpu<Level>);

}  // namespace gtsops
