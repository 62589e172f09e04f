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

// Splits the lune of an edge that is about to be added into its connected components.
class LuneComponents {
 public:
  explicit LuneComponents(const Graph& graph) : graph_(graph) {}

  // A point of each component.
  GTSOPS_INLINE const std::vector<int32_t>& of(const Edge& edge) {
    int blocks = 0;
    graph_.for_each_common_block(edge, [&](int number, const Block& bits) {
      numbers_[blocks] = number;
      lune_[blocks] = bits;
      blocks += words_in_use(bits) != 0;
    });
    blocks_ = blocks;
    points_.clear();
    if (blocks == 0) return points_;

    points_.push_back(point_at(0, first_bit(lune_[0])));
    const Block* const neighbors = graph_.row(points_[0]);
    for (int i = 0; i < blocks; ++i) unseen_[i] = without(lune_[i], neighbors[numbers_[i]]);
    // An unseen point is far from those tried, so two or three nearly always cover the lune.
    for (int i = 0; i < blocks; ++i) {
      while (words_in_use(unseen_[i])) {
        const int32_t point = point_at(i, first_bit(unseen_[i]));
        if (touches_seen(point)) {
          see_neighbors(point);
        } else if (flood_stays_apart(point)) {
          points_.push_back(point);
        }
      }
    }
    return points_;
  }

 private:
  static GTSOPS_INLINE Block without(const Block& a, const Block& b) { return a ^ (a & b); }

  GTSOPS_INLINE int32_t point_at(int i, int bit) const { return numbers_[i] * kBlockPoints + bit; }

  GTSOPS_INLINE bool touches_seen(int32_t point) const {
    const Block* const neighbors = graph_.row(point);
    Block common = 0;
    for (int i = 0; i < blocks_; ++i) {
      common = common | ((lune_[i] ^ unseen_[i]) & neighbors[numbers_[i]]);
    }
    return words_in_use(common);
  }

  GTSOPS_INLINE void see_neighbors(int32_t point) {
    const Block* const neighbors = graph_.row(point);
    for (int i = 0; i < blocks_; ++i) unseen_[i] = without(unseen_[i], neighbors[numbers_[i]]);
  }

  // Spreads from `point` until it meets what was seen before, which can only be the first
  // component, since the later ones are complete.
  bool flood_stays_apart(int32_t point) {
    Block flooded[Graph::kMostBlocks], waiting[Graph::kMostBlocks];
    for (int i = 0; i < blocks_; ++i) flooded[i] = waiting[i] = 0;
    bool apart = true;
    while (true) {
      const Block* const neighbors = graph_.row(point);
      int next = -1;
      for (int i = 0; i < blocks_; ++i) {
        const Block fresh = without(unseen_[i] & neighbors[numbers_[i]], flooded[i]);
        flooded[i] = flooded[i] | fresh;
        waiting[i] = waiting[i] | fresh;
        if (words_in_use(waiting[i])) next = i;
      }
      apart = !touches_seen(point);
      if (!apart || next < 0) break;
      const int bit = first_bit(waiting[next]);
      waiting[next][bit / 32] ^= 1u << bit % 32;
      point = point_at(next, bit);
    }
    for (int i = 0; i < blocks_; ++i) unseen_[i] = unseen_[i] ^ flooded[i];
    return apart;
  }

  const Graph& graph_;
  // Only the blocks in which the lune has a point are kept.
  int blocks_ = 0;
  int numbers_[Graph::kMostBlocks];
  Block lune_[Graph::kMostBlocks], unseen_[Graph::kMostBlocks];
  std::vector<int32_t> points_;
};

}  // namespace gtsops::GTSOPS_LEVEL
