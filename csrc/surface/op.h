// Surface reconstruction, on the host.
#pragma once

#include "common/host.h"

namespace gtsops {

// Faces, as rows of an (N, 3) cloud. They form an oriented manifold with boundary, and name neither
// a point that is not finite nor a later copy of a point.
template <class T>
IndexRows<3> advancing_front(Interrupt interrupt, View<const T> cloud);

}  // namespace gtsops
