// The edges of a cloud in order, a band of lengths at a time, so that memory does not grow as N^2.
#pragma once

#include <numeric>

#include "persistence/metric_cpu.h"

namespace gtsops::GTSOPS_LEVEL {

// A radix sort on the quantised length; comparisons then settle each run of equal keys.
class EdgeSorter {
 public:
  void sort(std::vector<Edge>& edges) {
    double least = kInfinity<double>, most = 0;
    for (const Edge& edge : edges) {
      least = lesser(edge.sq_length, least);
      most = greater(edge.sq_length, most);
    }
    const double scale = (kDigits * kDigits - 1) / (most - least);
    if (edges.size() < kDigits / 8 || !std::isfinite(scale)) {
      return std::sort(edges.begin(), edges.end());
    }
    const auto key = [&](const Edge& edge) { return uint32_t((edge.sq_length - least) * scale); };

    std::array<uint32_t, kDigits> low_starts{}, high_starts{};
    for (const Edge& edge : edges) {
      ++low_starts[key(edge) % kDigits];
      ++high_starts[key(edge) / kDigits];
    }
    std::exclusive_scan(low_starts.begin(), low_starts.end(), low_starts.begin(), 0u);
    std::exclusive_scan(high_starts.begin(), high_starts.end(), high_starts.begin(), 0u);
    spare_.resize(edges.size());
    for (const Edge& edge : edges) spare_[low_starts[key(edge) % kDigits]++] = edge;
    for (const Edge& edge : spare_) edges[high_starts[key(edge) / kDigits]++] = edge;

    for (auto end = edges.begin(); (end = std::is_sorted_until(end, edges.end())) != edges.end();) {
      const uint32_t shared = key(*end);
      auto begin = end;
      while (begin != edges.begin() && key(begin[-1]) == shared) --begin;
      while (end != edges.end() && key(*end) == shared) ++end;
      std::sort(begin, end);
    }
  }

 private:
  static constexpr uint32_t kDigits = 2048;

  std::vector<Edge> spare_;
};

template <class Dims>
class EdgeBands {
 public:
  EdgeBands(const Metric<Dims>& metric, Interrupt interrupt)
      : metric_(metric), interrupt_(interrupt), samples_(metric.size()) {
    uint32_t random = 1;
    for (int32_t point = 0; point < metric.size(); ++point) {
      random = random * 1664525 + 1013904223;
      samples_[point] = metric.sq_distance(point, uint64_t{random} * metric.size() >> 32);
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
