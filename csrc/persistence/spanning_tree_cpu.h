// Dimension 0: a component dies with each edge of the minimum spanning tree.
#pragma once

#include "persistence/metric_cpu.h"

namespace gtsops::GTSOPS_LEVEL {

// Prim's algorithm, which needs no list of edges.
template <class Dims>
std::vector<Edge> minimum_spanning_tree(const Metric<Dims>& metric, Interrupt interrupt) {
  constexpr double kFar = kInfinity<double>;
  const int32_t leaves = metric.leaves();
  std::vector<Distances> sq_gaps(leaves, kFar);
  std::vector<Indices> parents(leaves, 0);
  std::vector<Mask> outside(leaves, kAllLanes);
  outside.back() = first_lanes(metric.size() - (leaves - 1) * kLanes);
  std::vector<double> least(round_up(leaves, kLanes), kFar);
  const auto summarise = [&](int32_t leaf) {
    least[leaf] = select(outside[leaf], sq_gaps[leaf], kFar).min();
  };

  std::vector<Edge> tree;
  for (int32_t point = 0; int32_t(tree.size()) + 1 < metric.size();) {
    interrupt.poll();
    outside[point / kLanes] &= ~(1u << point % kLanes);
    summarise(point / kLanes);
    for (int32_t leaf = 0; leaf < leaves; ++leaf) {
      if (!outside[leaf]) continue;
      const Distances offered = metric.sq_distances(point, leaf);
      const Mask nearer = (offered < sq_gaps[leaf]) & outside[leaf];
      if (!nearer) continue;
      sq_gaps[leaf] = select(nearer, offered, sq_gaps[leaf]);
      parents[leaf] = select(nearer, Indices(point), parents[leaf]);
      summarise(leaf);
    }
    Distances lowest = kFar;
    for (int32_t i = 0; i < leaves; i += kLanes)
      lowest = lesser(Distances::load(&least[i]), lowest);
    const double sq_gap = lowest.min();
    int32_t leaf = 0;
    while (!(Distances::load(&least[leaf]) == sq_gap)) leaf += kLanes;
    leaf += lowest_lane(Distances::load(&least[leaf]) == sq_gap);
    const int lane = lowest_lane((sq_gaps[leaf] == sq_gap) & outside[leaf]);
    point = leaf * kLanes + lane;
    tree.push_back(Edge::between(parents[leaf][lane], point, sq_gap));
  }
  return tree;
}

}  // namespace gtsops::GTSOPS_LEVEL
