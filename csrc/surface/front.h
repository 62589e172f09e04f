// The greedy Delaunay-based reconstruction of Cohen-Steiner and Da (2004).
#pragma once

#include "surface/delaunay.h"

namespace gtsops::surface {

// Chooses facets that form an oriented manifold with boundary, each part facing outward.
std::vector<Triangle> advance_front(const Triangulation& delaunay, Interrupt interrupt);

}  // namespace gtsops::surface
