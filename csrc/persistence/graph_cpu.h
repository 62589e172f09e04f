// The edges so far as a matrix of bits, in which a lune is the intersection of two rows.
#pragma once

#include "persistence/metric_cpu.h"

namespace gtsops::GTSOPS_LEVEL {

// A bit for each of 512 points with consecutive numbers.
using Block = Vec<int32_t>;
inline constexpr int kBlockPoints = 8 * sizeof(Block);

GTSOPS_INLINE Mask words_in_use(const Block& block) { return (block == 0) ^ kAllLanes; }

GTSOPS_INLINE int first_bit(const Block& block) {
  const int word = lowest_lane(words_in_use(block));
  return word * 32 + __builtin_ctz(block[word]);
}

class Graph {
 public:
  // One word says which blocks of a row are in use.
  static constexpr int kMostBlocks = 64;

  // Each point is its own neighbour.
  explicit Graph(int32_t points)
      : blocks_(int32_t(ceil_div(points, kBlockPoints))),
        rows_(int64_t{points} * blocks_),
        in_use_(points) {
    if (blocks_ > kMostBlocks) throw std::length_error("too many points for a Rips graph");
    std::fill_n(rows_.data(), int64_t{points} * blocks_, Block(0));
    for (int32_t point = 0; point < points; ++point) link(point, point);
  }

  GTSOPS_INLINE const Block* row(int32_t point) const { return &rows_[int64_t{point} * blocks_]; }

  GTSOPS_INLINE void add(const Edge& edge) {
    link(edge.low, edge.high);
    link(edge.high, edge.low);
  }

  template <class Dims>
  void add_all_shorter(double sq_length, const Metric<Dims>& metric, Interrupt interrupt) {
    for (int32_t point = 0; point < metric.size(); ++point) {
      interrupt.poll();
      metric.for_each_leaf_near(point, sq_length, 0, [&](int32_t leaf) {
        link(point, leaf * kLanes, metric.sq_distances(point, leaf) < sq_length);
      });
    }
  }

  // Calls `visit(number, bits)` on the blocks that may hold neighbours of both ends.
  template <class Visit>
  GTSOPS_INLINE void for_each_common_block(const Edge& edge, Visit visit) const {
    for (uint64_t left = in_use_[edge.low] & in_use_[edge.high]; left; left &= left - 1) {
      const int number = __builtin_ctzll(left);
      visit(number, row(edge.low)[number] & row(edge.high)[number]);
    }
  }

 private:
  GTSOPS_INLINE void link(uint32_t from, uint32_t to, uint32_t bits = 1) {
    rows_[int64_t{from} * blocks_ + to / kBlockPoints][to % kBlockPoints / 32] |= bits << to % 32;
    in_use_[from] |= uint64_t{1} << to / kBlockPoints;
  }

  int32_t blocks_;
  Buffer<Block> rows_;
  std::vector<uint64_t> in_use_;
};

}  // namespace gtsops::GTSOPS_LEVEL
