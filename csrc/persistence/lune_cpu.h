// The lune of an edge is the points that earlier edges join to both its ends.
#pragma once

#include "persistence/graph_cpu.h"

namespace gtsops::GTSOPS_LEVEL {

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
