// Incremental insertion (Bowyer, Watson): the cells whose spheres hold a new point give way to a
// star of cells around it.
//
// A point on a sphere counts as outside it. That is a symbolic perturbation: it lifts each point
// infinitely more than all those inserted before it, so ties are broken consistently and no cell
// is flat.
#include <algorithm>
#include <optional>
#include <string>

#include "surface/delaunay.h"
#include "surface/predicates.h"

namespace gtsops::surface {
namespace {

// Scans and solids have about 7 cells a point; points along two skew lines have N / 4.
constexpr size_t kUsualCellsPerPoint = 8;
constexpr size_t kMostCellsPerPoint = 64;
constexpr size_t kCellsAlwaysAllowed = size_t{1} << 24;
constexpr size_t kMostCells = size_t{1} << 30;  // A Facet has 32 bits.

// Finds the facets of a star that meet, by their directed edges on the cavity's boundary.
class EdgeTable {
 public:
  void reset(size_t edges) {
    bits_ = std::max(ceil_log2(4 * edges), 9);
    if (slots_.size() < size_t{1} << bits_) slots_.resize(size_t{1} << bits_);
    ++generation_;
  }

  GTSOPS_INLINE void insert(int32_t from, int32_t to, Facet facet) {
    size_t slot = home(key(from, to));
    while (slots_[slot].generation == generation_) slot = after(slot);
    slots_[slot] = {key(from, to), facet, generation_};
  }

  // The edge must have been inserted since the last reset.
  GTSOPS_INLINE Facet find(int32_t from, int32_t to) const {
    size_t slot = home(key(from, to));
    while (slots_[slot].key != key(from, to)) slot = after(slot);
    return slots_[slot].facet;
  }

 private:
  struct Slot {
    uint64_t key;
    Facet facet;
    uint32_t generation;
  };

  static uint64_t key(uint32_t from, uint32_t to) { return uint64_t{from} << 32 | to; }
  size_t home(uint64_t key) const { return key * 0x9e3779b97f4a7c15 >> (64 - bits_); }
  size_t after(size_t slot) const { return (slot + 1) & ((size_t{1} << bits_) - 1); }

  std::vector<Slot> slots_;
  int bits_ = 0;
  uint32_t generation_ = 0;
};

class Builder {
 public:
  Builder(Triangulation& result, std::array<int32_t, 4> simplex)
      : points_(result.points),
        cells_(result.cells),
        most_cells_(
            std::min(kCellsAlwaysAllowed + kMostCellsPerPoint * points_.size(), kMostCells)) {
    cells_.reserve(kUsualCellsPerPoint * points_.size());
    Cell first{{simplex[0], simplex[1], simplex[2], simplex[3]}, {}};
    if (orientation_with(first, 3, points_[simplex[3]]) < 0) {
      std::swap(first.vertex[0], first.vertex[1]);
    }
    cells_[allocate()] = first;
    for (Facet facet = 0; facet < 4; ++facet) boundary_.push_back(facet);
    fill_cavity(kInfinite);
  }

  void insert(int32_t vertex) {
    dig_cavity(locate(points_[vertex]), points_[vertex]);
    fill_cavity(vertex);
  }

  // Moves the last cells into the gaps that cavities have left.
  void compact() {
    std::sort(free_.rbegin(), free_.rend());
    for (const uint32_t gap : free_) {
      if (gap + 1 < cells_.size()) {
        cells_[gap] = cells_.back();
        for (int corner = 0; corner < 4; ++corner) {
          link_back(cells_[gap].across[corner], 4 * gap + corner);
        }
      }
      cells_.pop_back();
    }
  }

 private:
  enum Mark : uint8_t { kUntested, kConflicts, kStays };

  // Of the cell with one corner moved to `point`.
  GTSOPS_INLINE int orientation_with(const Cell& cell, int corner, const Point& point) const {
    const auto [a, b, c] = cell.facet(corner);
    return orientation(points_[a], points_[b], points_[c], point);
  }

  GTSOPS_INLINE bool conflicts(const Cell* cell, const Point& point) const {
    if (!cell->finite()) {
      // Its sphere is the open half-space beyond the hull, and the facet's disc.
      const int corner = cell->corner_of(kInfinite);
      if (const int side = orientation_with(*cell, corner, point)) return side > 0;
      cell = &cells_[cell->across[corner] / 4];
    }
    const auto& [a, b, c, d] = cell->vertex;
    return side_of_sphere(points_[a], points_[b], points_[c], points_[d], point) > 0;
  }

  // Walks to a cell that conflicts. In a Delaunay triangulation, no such walk has a cycle.
  uint32_t locate(const Point& point) const {
    uint32_t number = newest_;
    if (!cells_[number].finite()) {
      number = cells_[number].across[cells_[number].corner_of(kInfinite)] / 4;
    }
    for (int entrance = -1; cells_[number].finite();) {
      const Cell& cell = cells_[number];
      int exit = 0;
      while (exit < 4 && (exit == entrance || orientation_with(cell, exit, point) >= 0)) ++exit;
      if (exit == 4) break;
      number = cell.across[exit] / 4;
      entrance = cell.across[exit] % 4;
    }
    return number;
  }

  // Frees the cells that conflict, and lists the facets around them, seen from outside.
  void dig_cavity(uint32_t start, const Point& point) {
    const size_t first = free_.size();
    boundary_.clear();
    free_.push_back(start);
    marks_[start] = kConflicts;
    for (size_t next = first; next < free_.size(); ++next) {
      for (const Facet facet : cells_[free_[next]].across) {
        Mark& mark = marks_[facet / 4];
        if (mark == kUntested) {
          mark = conflicts(&cells_[facet / 4], point) ? kConflicts : kStays;
          if (mark == kConflicts) free_.push_back(facet / 4);
        }
        if (mark == kStays) boundary_.push_back(facet);
      }
    }
  }

  void fill_cavity(int32_t vertex) {
    edges_.reset(3 * boundary_.size());
    star_.clear();
    for (const Facet outside : boundary_) {
      const auto [a, c, b] = cells_[outside / 4].facet(outside % 4);
      newest_ = allocate();
      cells_[newest_] = {{a, b, c, vertex}, {0, 0, 0, outside}};
      link_back(outside, 4 * newest_ + 3);
      marks_[newest_] = marks_[outside / 4] = kUntested;
      edges_.insert(b, c, 4 * newest_);
      edges_.insert(c, a, 4 * newest_ + 1);
      edges_.insert(a, b, 4 * newest_ + 2);
      star_.push_back(newest_);
    }
    for (const uint32_t number : star_) {
      Cell& cell = cells_[number];
      cell.across[0] = edges_.find(cell.vertex[2], cell.vertex[1]);
      cell.across[1] = edges_.find(cell.vertex[0], cell.vertex[2]);
      cell.across[2] = edges_.find(cell.vertex[1], cell.vertex[0]);
    }
  }

  GTSOPS_INLINE void link_back(Facet from, Facet to) { cells_[from / 4].across[from % 4] = to; }

  GTSOPS_INLINE uint32_t allocate() {
    if (free_.empty()) {
      if (cells_.size() == most_cells_) refuse();
      cells_.emplace_back();
      marks_.push_back(kUntested);
      return cells_.size() - 1;
    }
    const uint32_t number = free_.back();
    free_.pop_back();
    return number;
  }

  [[noreturn]] void refuse() const {
    throw std::length_error("points has a cloud whose Delaunay triangulation needs more than " +
                            std::to_string(most_cells_) +
                            " tetrahedra, as dense samples of curves can; subsample it");
  }

  const std::vector<Point>& points_;
  std::vector<Cell>& cells_;
  const size_t most_cells_;
  std::vector<Mark> marks_;
  std::vector<uint32_t> free_, star_;
  std::vector<Facet> boundary_;
  EdgeTable edges_;
  uint32_t newest_ = 0;
};

// A point off the plane of a, b and c, about `distance` from them. None if they are collinear.
std::optional<Point> point_off_plane(const Point& a, const Point& b, const Point& c,
                                     double distance) {
  for (int axis = 0; axis < 3; ++axis) {
    Point moved = a;
    moved[axis] = std::nextafter(a[axis] + distance, kInfinity<double>);
    if (orientation(a, b, c, moved) != 0) return moved;
  }
  return std::nullopt;
}

// The first four vertices that span space. Coplanar points gain one more, an apex: its spheres cut
// their plane in empty circles.
std::optional<std::array<int32_t, 4>> first_simplex(std::vector<Point>& points,
                                                    Interrupt interrupt) {
  double extent = 0;
  for (const Point& point : points) {
    const Point offset = point - points[0];
    for (const double along : offset.x) extent = greater(extent, std::abs(along));
  }
  const int32_t count = points.size();
  for (int32_t third = 2; third < count; ++third) {
    interrupt.poll();
    const auto apex = point_off_plane(points[0], points[1], points[third], extent);
    if (!apex) continue;
    int32_t fourth = third + 1;
    for (; fourth < count; ++fourth) {
      interrupt.poll();
      if (orientation(points[0], points[1], points[third], points[fourth]) != 0) break;
    }
    if (fourth == count) points.push_back(*apex);
    return {{0, 1, third, fourth}};
  }
  return std::nullopt;
}

}  // namespace

Triangulation triangulate(const std::vector<Site>& sites, Interrupt interrupt) {
  Triangulation result{int32_t(sites.size()), {}, {}};
  result.points.reserve(sites.size() + 1);
  for (const Site& site : sites) result.points.push_back(site.position);
  const auto simplex = first_simplex(result.points, interrupt);
  if (!simplex) return result;

  Builder builder(result, *simplex);
  for (int32_t vertex = 2; vertex < int32_t(sites.size()); ++vertex) {
    interrupt.poll();
    if (vertex != (*simplex)[2] && vertex != (*simplex)[3]) builder.insert(vertex);
  }
  builder.compact();
  return result;
}

}  // namespace gtsops::surface
