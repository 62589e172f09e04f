// Which way a part of a mesh faces.
#pragma once

#include <utility>

#include "surface/delaunay.h"
#include "surface/predicates.h"

namespace gtsops::surface {

// Flips a connected part if it encloses a negative volume. An open part is closed by a cone to its
// centroid, so it faces its convex side.
inline void turn_outward(Triangle* begin, Triangle* end, const std::vector<Point>& points) {
  const Point origin = points[(*begin)[0]];  // So that a large offset does not swamp the sums.
  Point sum{};
  for (const Triangle* face = begin; face < end; ++face) {
    for (const int32_t vertex : *face) sum = sum + (points[vertex] - origin);
  }
  const Point centroid = sum * (1.0 / (3 * (end - begin)));
  const auto from_centroid = [&](int32_t vertex) { return points[vertex] - origin - centroid; };
  double volume = 0;
  for (const Triangle* face = begin; face < end; ++face) {
    const auto [a, b, c] = *face;
    volume += triple_product(from_centroid(a), from_centroid(b), from_centroid(c));
  }
  if (volume >= 0) return;
  for (Triangle* face = begin; face < end; ++face) std::swap((*face)[1], (*face)[2]);
}

}  // namespace gtsops::surface
