// The Delaunay triangulation of points in space.
#pragma once

#include "common/host.h"
#include "surface/sites.h"

namespace gtsops::surface {

// A cell's number times 4, plus the corner that the facet is opposite.
using Facet = uint32_t;
using Triangle = std::array<int32_t, 3>;

// The vertex that every facet of the convex hull is joined to, so that each facet has two cells.
inline constexpr int32_t kInfinite = -1;

// A positively oriented tetrahedron.
struct alignas(32) Cell {
  int32_t vertex[4];
  Facet across[4];  // The same facets, as the neighbouring cells know them.

  GTSOPS_INLINE bool finite() const { return (vertex[0] | vertex[1] | vertex[2] | vertex[3]) >= 0; }
  GTSOPS_INLINE int corner_of(int32_t v) const {
    return (vertex[1] == v) + 2 * (vertex[2] == v) + 3 * (vertex[3] == v);
  }
  // Anticlockwise, seen from the opposite corner.
  GTSOPS_INLINE Triangle facet(int corner) const {
    return {vertex[corner ^ 3], vertex[corner ^ 2], vertex[corner ^ 1]};
  }
};

// Vertices are numbered as the sites are. There are no cells if the sites are collinear. If they
// are coplanar, one more vertex, off their plane, is the apex of a cone over its triangulation.
struct Triangulation {
  int32_t sites;
  std::vector<Point> points;
  std::vector<Cell> cells;

  GTSOPS_INLINE bool is_site(int32_t vertex) const { return uint32_t(vertex) < uint32_t(sites); }
  GTSOPS_INLINE Facet mirror(Facet facet) const { return cells[facet / 4].across[facet % 4]; }
  GTSOPS_INLINE int32_t opposite(Facet facet) const { return cells[facet / 4].vertex[facet % 4]; }
  GTSOPS_INLINE Triangle triangle(Facet facet) const { return cells[facet / 4].facet(facet % 4); }

  // The other facet of the same cell on the edge that `facet` has opposite `apex`, seen from the
  // next cell. Its own apex is `opposite(facet)`, so repeating this goes round the edge.
  GTSOPS_INLINE Facet turn(Facet facet, int32_t apex) const {
    const Cell& cell = cells[facet / 4];
    return cell.across[cell.corner_of(apex)];
  }
};

// Throws std::length_error if the number of cells grows with the square of the number of sites.
Triangulation triangulate(const std::vector<Site>& sites, Interrupt interrupt);

}  // namespace gtsops::surface
