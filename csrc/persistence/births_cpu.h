// The edges that can start a bar, found in advance so that the sweep knows where it may stop.
//
// The lune of an edge holds the points that earlier edges join to both its ends. An edge with a
// point in its lune is homologous to two earlier ones, so only the relative neighbourhood graph,
// whose lunes are empty, starts bars (Koyama, Memoli, Robins and Turner, arXiv 2307.16333).
#pragma once

#include <numeric>

#include "persistence/metric_cpu.h"
#include "persistence/op.h"

namespace gtsops::GTSOPS_LEVEL {

// Lists the edges with no point strictly nearer to both ends than they are to each other.
template <class Dims>
class RelativeNeighbors {
 public:
  RelativeNeighbors(const Metric<Dims>& metric, Interrupt interrupt)
      : metric_(metric), interrupt_(interrupt), row_(metric.leaves()) {}

  std::vector<Edge> edges() && {
    for (int32_t centre = 0; centre < metric_.size(); ++centre) {
      for (int32_t leaf = 0; leaf < metric_.leaves(); ++leaf) {
        row_[leaf] = metric_.sq_distances(centre, leaf);
      }
      witnesses_.clear();
      for (int32_t leaf = centre / kLanes; leaf < metric_.leaves(); ++leaf) search(centre, leaf);
      if (edges_.size() > kMostEdges) throw TooManyCycles();
    }
    return std::move(edges_);
  }

 private:
  // Each will cost about this much as a bar.
  static constexpr size_t kMostEdges = TooManyCycles::kBytes / 128;

  // A point near the centre. A few of them lie in the lunes of nearly all its edges.
  struct Witness {
    int32_t point;
    double sq_distance;
  };

  GTSOPS_INLINE void search(int32_t centre, int32_t leaf) {
    interrupt_.poll();
    const Distances sq_lengths = row_[leaf];
    const auto blocked_by = [&](const Witness& witness, Mask open) -> Mask {
      const Mask beyond = (sq_lengths > witness.sq_distance) & open;
      return beyond ? beyond & (metric_.sq_distances(witness.point, leaf) < sq_lengths) : 0;
    };
    Mask open = lanes_after(centre, leaf) & (sq_lengths == sq_lengths);
    for (Witness& witness : witnesses_) {
      open &= ~blocked_by(witness, open);
      // The next leaf is close to this one, so what finished this one goes first.
      if (!open) return std::swap(witness, witnesses_[0]);
    }
    while (open) {
      const double sq_length = select(open, sq_lengths, kInfinity<double>).min();
      const int lane = lowest_lane((sq_lengths == sq_length) & open);
      const Edge edge{sq_length, centre, leaf * kLanes + lane};
      const Witness witness = nearest_in_lune(edge);
      if (witness.point == edge.high) edges_.push_back(edge);
      witnesses_.push_back(witness);
      open &= ~(blocked_by(witness, open) | 1u << lane);
    }
  }

  // The point of the open lune that is nearest to the centre, or else the edge's other end.
  Witness nearest_in_lune(const Edge& edge) const {
    Witness best{edge.high, edge.sq_length};
    const auto try_leaf = [&](int32_t leaf) {
      Mask inside = row_[leaf] < best.sq_distance;
      if (inside) inside &= metric_.sq_distances(edge.high, leaf) < edge.sq_length;
      if (!inside) return;
      best.sq_distance = select(inside, row_[leaf], kInfinity<double>).min();
      best.point = leaf * kLanes + lowest_lane((row_[leaf] == best.sq_distance) & inside);
    };
    // Outwards from the centre, so that an early find rules out most leaves.
    for (int32_t leaf = edge.low / kLanes; leaf < metric_.leaves(); ++leaf) try_leaf(leaf);
    for (int32_t leaf = edge.low / kLanes; leaf-- > 0;) try_leaf(leaf);
    return best;
  }

  const Metric<Dims>& metric_;
  Interrupt interrupt_;
  std::vector<Distances> row_;  // From the centre, which is the low end of its edges.
  std::vector<Witness> witnesses_;
  std::vector<Edge> edges_;
};

// Kruskal's algorithm on sorted edges, keeping those that it rejects.
inline std::vector<Edge> edges_closing_cycles(std::vector<Edge> edges, int32_t points) {
  std::vector<int32_t> parents(points);
  std::iota(parents.begin(), parents.end(), 0);
  const auto root_of = [&](int32_t point) {
    while (parents[point] != point) point = parents[point] = parents[parents[point]];
    return point;
  };
  size_t kept = 0;
  for (const Edge& edge : edges) {
    const int32_t a = root_of(edge.low), b = root_of(edge.high);
    if (a == b) edges[kept++] = edge;
    parents[b] = a;
  }
  edges.resize(kept);
  return edges;
}

}  // namespace gtsops::GTSOPS_LEVEL
