// Puts edges in the order of the filtration.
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

}  // namespace gtsops::GTSOPS_LEVEL
