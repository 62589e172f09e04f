#pragma once

#include "common/vector3.h"

namespace gtsops::surface {

using Point = Vector3<double>;

GTSOPS_INLINE Point unit(const Point& vector) { return vector * (1 / root(dot(vector, vector))); }

}  // namespace gtsops::surface
