// The size by which the front compares Delaunay triangles.
#pragma once

#include "surface/delaunay.h"

namespace gtsops::surface {

// A triangle is a needle if its circumcircle is this many times wider than its longest edge. Its
// normal then says more about rounding than about the surface, as along the rim of a tilted grid.
inline constexpr double kNeedle = 1024;

// How far inside a circle a point must be, relatively, for that not to be our own rounding.
inline constexpr double kCocircular = 0x1p-30;

// The squared radius of the smallest sphere through a facet's vertices that holds no site, which
// only the two vertices opposite the facet can decide. Infinite for a needle.
inline double sq_empty_radius(const Triangulation& delaunay, Facet facet) {
  const auto [a, b, c] = delaunay.triangle(facet);
  const Point& origin = delaunay.points[a];
  const Point u = delaunay.points[b] - origin, v = delaunay.points[c] - origin;
  const Point normal = cross(u, v);
  const double sq_normal = dot(normal, normal);
  const Point centre = cross(v * dot(u, u) - u * dot(v, v), normal * (0.5 / sq_normal));
  const double sq_circle = dot(centre, centre);
  const double sq_longest = greater(greater(dot(u, u), dot(v, v)), dot(u - v, u - v));
  if (!(4 * sq_circle < kNeedle * kNeedle * sq_longest)) return kInfinity<double>;

  // A vertex inside the circle's own sphere pushes the centre away along the normal.
  double sq_shift = 0;
  for (const int32_t vertex :
       {delaunay.opposite(facet), delaunay.opposite(delaunay.mirror(facet))}) {
    if (!delaunay.is_site(vertex)) continue;
    const Point offset = delaunay.points[vertex] - origin;
    const double power = dot(offset, offset - centre * 2);
    if (power >= -kCocircular * sq_circle) continue;
    const double shift = power / (2 * dot(offset, normal));
    sq_shift = greater(shift * shift * sq_normal, sq_shift);
  }
  return sq_circle + sq_shift;
}

}  // namespace gtsops::surface
