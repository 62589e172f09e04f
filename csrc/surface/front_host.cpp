// Each boundary edge has a candidate: of the Delaunay triangles on it that keep the mesh a manifold
// and do not fold back, the one of least empty radius. The most plausible candidate is added first.
#include <algorithm>
#include <queue>
#include <utility>

#include "surface/empty_sphere.h"
#include "surface/front.h"
#include "surface/manifold.h"
#include "surface/outward.h"

namespace gtsops::surface {
namespace {

// Cosines of the angle between the normals of neighbouring faces.
constexpr double kSmooth = 0.8660254037844387;  // 30 degrees. Up to here, only size matters.
constexpr double kFolded = -kSmooth;            // 150 degrees.

// A triangle that is not smooth, and whose squared radius is this many times its neighbour's, would
// span a real gap in the surface.
constexpr double kSqRadiusRatio = 5;

// A part with no more faces than a tetrahedron is usually a clump in a larger surface, or points
// that it passed over in a crease. It is kept only if no other part comes within a few of its
// radii.
constexpr size_t kClumpFaces = 4;
constexpr double kClumpReach = 4;

using Seed = std::pair<double, Facet>;  // By squared empty radius.

// A Delaunay triangle on a known edge.
struct Wing {
  Facet facet;
  int32_t apex;
  double sq_radius;
};

// What a triangle on the boundary edge ab does, by where its apex is.
enum class Move {
  kNone,       // It would break the manifold.
  kExtend,     // Unused.
  kEarBefore,  // Just before a on the boundary.
  kEarAfter,   // Just after b.
  kClose,      // Both.
  kGlue,       // Elsewhere on the boundary. That pinches the mesh, unless a twin is added too.
};

// Grows one part at a time. A boundary edge is known by the vertex that it leaves.
class Front {
 public:
  Front(const Triangulation& delaunay, Interrupt interrupt)
      : delaunay_(delaunay),
        interrupt_(interrupt),
        mesh_(delaunay.sites),
        edges_(delaunay.sites),
        first_waiter_(delaunay.sites, -1) {}

  bool can_start_at(Facet facet) const {
    const Triangle triangle = delaunay_.triangle(facet);
    return std::all_of(triangle.begin(), triangle.end(), [&](int32_t vertex) {
      return delaunay_.is_site(vertex) && mesh_.state(vertex) == Manifold::kUnused;
    });
  }

  // Whether a vertex opposite a facet is in a part already, and near.
  bool is_crowded(const Seed& seed) const {
    const auto [sq_radius, facet] = seed;
    const Point& corner = delaunay_.points[delaunay_.triangle(facet)[0]];
    for (const Facet side : {facet, delaunay_.mirror(facet)}) {
      const int32_t vertex = delaunay_.opposite(side);
      if (!delaunay_.is_site(vertex) || mesh_.state(vertex) == Manifold::kUnused) continue;
      const Point offset = delaunay_.points[vertex] - corner;
      if (dot(offset, offset) < kClumpReach * kClumpReach * sq_radius) return true;
    }
    return false;
  }

  // Grows a part, and takes it back unless it has more than `too_few` faces.
  bool grow(const Seed& seed, size_t too_few) {
    const auto [sq_radius, facet] = seed;
    const size_t first = mesh_.faces().size();
    const auto [a, b, c] = delaunay_.triangle(facet);
    mesh_.add({a, b, c});
    link(a, b, {facet, c, sq_radius});
    link(b, c, {facet, a, sq_radius});
    link(c, a, {facet, b, sq_radius});
    for (refresh(); !queue_.empty(); refresh()) {
      interrupt_.poll();
      const Ticket ticket = queue_.top();
      queue_.pop();
      if (ticket.version == edges_[ticket.edge].version) advance(ticket.edge);
    }
    if (mesh_.faces().size() - first <= too_few) {
      mesh_.truncate(first);
      return false;
    }
    // Later parts keep clear of this one, whose orientation they need not share.
    for (size_t face = first; face < mesh_.faces().size(); ++face) {
      for (const int32_t vertex : mesh_.faces()[face]) mesh_.finish(vertex);
    }
    part_ends_.push_back(mesh_.faces().size());
    return true;
  }

  std::vector<Triangle> outward_faces() const {
    std::vector<Triangle> faces = mesh_.faces();
    size_t first = 0;
    for (const size_t end : part_ends_) {
      turn_outward(faces.data() + std::exchange(first, end), faces.data() + end, delaunay_.points);
    }
    return faces;
  }

 private:
  struct Edge {
    Wing face;
    Wing candidate;
    uint32_t version = 0;  // Tickets and waiters of other versions are void.
    bool wants_twin = false;
  };

  struct Ticket {
    double plausibility;
    int32_t edge;
    uint32_t version;

    bool operator<(const Ticket& other) const {
      return std::pair(plausibility, edge) < std::pair(other.plausibility, other.edge);
    }
  };

  struct Waiter {
    int32_t edge;
    uint32_t version;
    int64_t next;
  };

  Move classify(int32_t a, int32_t b, int32_t apex) const {
    if (mesh_.state(apex) == Manifold::kUnused) return Move::kExtend;
    if (mesh_.state(apex) == Manifold::kFinished) return Move::kNone;
    const bool before = mesh_.previous(a) == apex, after = mesh_.next(b) == apex;
    if (before && after) return Move::kClose;
    if ((!before && mesh_.joined(a, apex)) || (!after && mesh_.joined(b, apex))) return Move::kNone;
    return before ? Move::kEarBefore : after ? Move::kEarAfter : Move::kGlue;
  }

  // Between the normals of the faces (a, b, left) and (b, a, right).
  double cosine(int32_t a, int32_t b, int32_t left, int32_t right) const {
    const std::vector<Point>& points = delaunay_.points;
    const Point edge = points[b] - points[a];
    return dot(unit(cross(edge, points[left] - points[a])),
               unit(cross(points[right] - points[a], edge)));
  }

  void choose_candidate(int32_t a) {
    Edge& edge = edges_[a];
    const int32_t b = mesh_.next(a);
    Wing best{0, -1, kInfinity<double>};
    double best_cosine = 0;
    Facet facet = edge.face.facet;
    for (int32_t apex = edge.face.apex; delaunay_.opposite(facet) != edge.face.apex;) {
      const int32_t last = std::exchange(apex, delaunay_.opposite(facet));
      facet = delaunay_.turn(facet, last);
      if (!delaunay_.is_site(apex) || classify(a, b, apex) == Move::kNone) continue;
      const double sq_radius = sq_empty_radius(delaunay_, facet);
      if (!(sq_radius < best.sq_radius)) continue;
      const double turn = cosine(a, b, edge.face.apex, apex);
      if (!(turn > kFolded)) continue;
      best = {facet, apex, sq_radius};
      best_cosine = turn;
    }
    edge = {edge.face, best, edge.version + 1};
    if (best_cosine > kSmooth) {
      queue_.push({1 / best.sq_radius, a, edge.version});
    } else if (best.sq_radius <= kSqRadiusRatio * edge.face.sq_radius && best.apex >= 0) {
      queue_.push({best_cosine - 1, a, edge.version});
    }
  }

  void advance(int32_t a) {
    const auto [facet, c, sq_radius] = edges_[a].candidate;
    const int32_t b = mesh_.next(a);
    const Move move = classify(a, b, c);
    if (move == Move::kNone) return choose_candidate(a);
    if (move == Move::kGlue) return glue(a, b, c);
    mesh_.add({b, a, c});
    move == Move::kEarBefore || move == Move::kClose ? finish(a)
                                                     : link(a, c, {facet, b, sq_radius});
    move == Move::kEarAfter || move == Move::kClose ? finish(b) : link(c, b, {facet, a, sq_radius});
    if (move == Move::kClose) finish(c);
  }

  // A twin is the candidate of a boundary edge at c, if it shares a side with the triangle abc. The
  // more plausible of the two waits for the other's turn.
  void glue(int32_t a, int32_t b, int32_t c) {
    const int32_t before = mesh_.previous(c), after = mesh_.next(c);
    if (offers_twin(before, b) && cosine(c, b, a, before) > kFolded) return bridge(a, before);
    if (offers_twin(c, a) && cosine(a, c, b, after) > kFolded) return bridge(a, c);
    edges_[a].wants_twin = true;
    waiters_.push_back({a, edges_[a].version, first_waiter_[c]});
    first_waiter_[c] = waiters_.size() - 1;
  }

  bool offers_twin(int32_t edge, int32_t apex) const {
    return edges_[edge].wants_twin && edges_[edge].candidate.apex == apex &&
           classify(edge, mesh_.next(edge), apex) == Move::kGlue;
  }

  // Joins the boundary edges ab and cd by their candidates, which share a diagonal.
  void bridge(int32_t a, int32_t c) {
    const int32_t b = mesh_.next(a), d = mesh_.next(c);
    const Wing on_ab = edges_[a].candidate, on_cd = edges_[c].candidate;
    mesh_.add({b, a, on_ab.apex});
    mesh_.add({d, c, on_cd.apex});
    if (on_ab.apex == d) {
      link(a, d, {on_ab.facet, b, on_ab.sq_radius});
      link(c, b, {on_cd.facet, d, on_cd.sq_radius});
    } else {
      link(a, d, {on_cd.facet, c, on_cd.sq_radius});
      link(c, b, {on_ab.facet, a, on_ab.sq_radius});
    }
  }

  void link(int32_t from, int32_t to, const Wing& face) {
    mesh_.link(from, to);
    edges_[from].face = face;
    ++edges_[from].version;
    stale_.push_back(from);
    wake(from);
    wake(to);
  }

  void finish(int32_t vertex) {
    mesh_.finish(vertex);
    ++edges_[vertex].version;
    wake(vertex);
  }

  // The boundary has changed at a vertex, so the edges that wait to be glued to it choose again.
  void wake(int32_t vertex) {
    for (int64_t at = std::exchange(first_waiter_[vertex], -1); at >= 0; at = waiters_[at].next) {
      const Waiter& waiter = waiters_[at];
      if (waiter.version == edges_[waiter.edge].version) stale_.push_back(waiter.edge);
    }
  }

  void refresh() {
    for (const int32_t edge : stale_) {
      if (mesh_.state(edge) == Manifold::kBoundary) choose_candidate(edge);
    }
    stale_.clear();
  }

  const Triangulation& delaunay_;
  const Interrupt interrupt_;
  Manifold mesh_;
  std::vector<size_t> part_ends_;
  std::vector<Edge> edges_;
  std::priority_queue<Ticket> queue_;
  std::vector<int32_t> stale_;         // Edges that must choose a candidate.
  std::vector<int64_t> first_waiter_;  // For each vertex, a list in `waiters_`.
  std::vector<Waiter> waiters_;
};

// Calls `function(seed)` on each facet that `wanted(facet)` lets pass and that can start a part.
template <class Wanted, class Function>
void for_each_seed(const Triangulation& delaunay, const Front& front, Interrupt interrupt,
                   Wanted wanted, Function function) {
  for (size_t facet = 0; facet < 4 * delaunay.cells.size(); ++facet) {
    interrupt.poll();
    if (!front.can_start_at(facet) || !wanted(facet) || delaunay.mirror(facet) < facet) continue;
    const double sq_radius = sq_empty_radius(delaunay, facet);
    if (sq_radius < kInfinity<double>) function(Seed{sq_radius, facet});
  }
}

}  // namespace

std::vector<Triangle> advance_front(const Triangulation& delaunay, Interrupt interrupt) {
  Front front(delaunay, interrupt);

  // The first part usually leaves few seeds, so the others are measured and sorted only then.
  Seed least{kInfinity<double>, 0};
  const auto fits_in_least = [&](Facet facet) {
    const auto [a, b, c] = delaunay.triangle(facet);
    const Point edge = delaunay.points[b] - delaunay.points[a];
    return dot(edge, edge) <= 4 * least.first;
  };
  for_each_seed(delaunay, front, interrupt, fits_in_least,
                [&](const Seed& seed) { least = std::min(least, seed); });
  if (least.first == kInfinity<double>) return {};
  front.grow(least, kClumpFaces);

  std::vector<Seed> seeds;
  for_each_seed(
      delaunay, front, interrupt, [](Facet) { return true; },
      [&](const Seed& seed) { seeds.push_back(seed); });
  std::sort(seeds.begin(), seeds.end(), [&](const Seed& a, const Seed& b) {
    interrupt.poll();
    return a < b;
  });
  std::vector<Seed> clumps;
  for (const Seed& seed : seeds) {
    interrupt.poll();
    if (front.can_start_at(seed.second) && !front.grow(seed, kClumpFaces)) clumps.push_back(seed);
  }
  for (const Seed& seed : clumps) {
    interrupt.poll();
    if (front.can_start_at(seed.second) && !front.is_crowded(seed)) front.grow(seed, 0);
  }
  return front.outward_faces();
}

}  // namespace gtsops::surface
