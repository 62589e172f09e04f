// The edges of a cloud in order, a band of lengths at a time, so that memory does not grow as N^2.
#pragma once

#include "common/cpu/random.h"
#include "persistence/sort_cpu.h"

namespace gtsops::GTSOPS_LEVEL {

template <class Dims>
class EdgeBands {
 public:
  EdgeBands(const Metric<Dims>& metric, Interrupt interrupt)
      : metric_(metric), interrupt_(interrupt), samples_(metric.size()) {
    RandomPlaces random;
    for (int32_t point = 0; point < metric.size(); ++point) {
      samples_[point] = metric.sq_distance(point, random.below(metric.size()));
    }
    std::sort(samples_.begin(), samples_.end());
  }

  // Some of the edges that follow `after`, with no gap; none only if there are no more.
  const std::vector<Edge>& next(const Edge& after) {
    const size_t place = std::upper_bound(samples_.begin(), samples_.end(), after.sq_length) -
                         samples_.begin() + 2 * edges_a_point_;  // A sample stands for N / 2 edges.
    collect(after, place < samples_.size() ? samples_[place] : kInfinity<double>);
    sorter_.sort(edges_);
    edges_a_point_ = std::min(edges_a_point_ * 5 / 4, kMostEdgesAPoint);
    return edges_;
  }

 private:
  // Each band costs a search from every point, and what the sweep leaves of the last is wasted.
  static constexpr size_t kFirstEdgesAPoint = 8, kMostEdgesAPoint = 48;

  void collect(const Edge& after, double sq_reach) {
    const size_t room = 2 * kMostEdgesAPoint * metric_.size();
    Edge last{sq_reach, kNoPoint, kNoPoint};
    edges_.clear();
    for (int32_t point = 0; point < metric_.size(); ++point) {
      interrupt_.poll();
      metric_.for_each_leaf_near(point, last.sq_length, point / kLanes, [&](int32_t leaf) {
        const Distances sq_lengths = metric_.sq_distances(point, leaf);
        const Mask inside = (sq_lengths >= after.sq_length) & (sq_lengths <= last.sq_length);
        for_each_lane(inside & lanes_after(point, leaf), [&](int lane) {
          const Edge edge{sq_lengths[lane], point, leaf * kLanes + lane};
          if (after < edge && edge < last) edges_.push_back(edge);
        });
      });
      if (edges_.size() > room) {  // Many ties, or a misleading sample.
        std::nth_element(edges_.begin(), edges_.begin() + room / 2, edges_.end());
        last = edges_[room / 2];
        edges_.resize(room / 2);
      }
    }
  }

  const Metric<Dims>& metric_;
  Interrupt interrupt_;
  std::vector<double> samples_;  // Squared lengths of random edges, ascending.
  size_t edges_a_point_ = kFirstEdgesAPoint;
  std::vector<Edge> edges_;
  EdgeSorter sorter_;
};

}  // namespace gtsops::GTSOPS_LEVEL
