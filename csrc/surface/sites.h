// A cloud made ready for triangulation.
#pragma once

#include "common/host.h"
#include "surface/point.h"

namespace gtsops::surface {

struct Site {
  Point position;  // Scaled by a power of two, so that coordinates are less than 1 in magnitude.
  int32_t row;     // The first in the cloud with this position.
};

// The distinct finite points, in a biased randomised insertion order (Amenta, Choi and Rote):
// random rounds of growing size keep the expected work low, and a spatial order within each round
// keeps walks short. It depends on the set of points alone, not on their order in the cloud.
template <class T>
std::vector<Site> ordered_sites(View<const T> cloud, Interrupt interrupt);

}  // namespace gtsops::surface
