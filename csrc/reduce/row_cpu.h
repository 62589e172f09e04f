// One row's terms, reduced a block of channels at a time, in registers.
#pragma once

#include <numeric>

#include "common/cpu/blocks.h"
#include "common/cpu/edges.h"
#include "common/cpu/memory.h"
#include "reduce/op.h"

namespace gtsops::GTSOPS_LEVEL {

template <class T, bool Weighted>
class Row {
 public:
  explicit Row(const Terms<T>& terms)
      : terms_(terms), slots_(terms.index.width), all_slots_(terms.index.width) {
    std::iota(all_slots_.data(), all_slots_.data() + terms.index.width, 0);
  }

  struct Edge {
    int64_t offset;  // Of the neighbour's row among the features.
    int64_t slot;
    T weight;
  };

  // Loops work on a copy, which stays in registers whatever they store.
  struct Edges {
    int64_t count;
    const int64_t* slots;  // Those that hold neighbours.
    const int64_t* listed;
    const T* weights;
    int64_t shift, channels;

    GTSOPS_INLINE Edge operator[](int64_t number) const {
      const int64_t slot = slots[number];
      return {listed[slot] * channels + shift, slot, Weighted ? weights[slot] : T(1)};
    }
  };

  // Finds the row's neighbours, and returns whether there are any.
  GTSOPS_INLINE bool load(const Span& span, int64_t query) {
    const Span cloud = span;
    const int64_t k = terms_.index.width;
    const int64_t* const listed = terms_.index[query];
    int64_t count = 0;
    for (int64_t slot = 0; slot < k; ++slot)
      count += uint64_t(listed[slot]) - uint64_t(cloud.base) < uint64_t(cloud.size);
    if (count < k) {
      int64_t* next = slots_.data();
      for (int64_t slot = 0; slot < k; ++slot) {
        *next = slot;
        next += listed_row(cloud, listed[slot], query) >= 0;
      }
    }
    const int64_t channels = terms_.features.points.width;
    edges_ = {count,
              count < k ? slots_.data() : all_slots_.data(),
              listed,
              Weighted ? terms_.weights[query] : nullptr,
              (cloud.start - cloud.base) * channels,
              channels};
    return count > 0;
  }

  GTSOPS_INLINE Edges edges() const { return edges_; }

  GTSOPS_INLINE T divisor() const { return terms_.reduction == kMean ? T(edges_.count) : T(1); }
  GTSOPS_INLINE const T* features(const Edge& edge) const {
    return terms_.features.points.data + edge.offset;
  }

  template <class B>
  GTSOPS_INLINE void sum(B block, T* out) const {
    typename B::Raw sums[B::kRegisters];
    fold(block, sums, [](auto& sum, auto term, int, int64_t) { sum += term; });
    GTSOPS_UNROLL for (int r = 0; r < B::kRegisters; ++r) {
      block.store(out, r, terms_.reduction == kMean ? sums[r] / divisor() : sums[r]);
    }
  }

  template <bool Max, class B>
  GTSOPS_INLINE void extreme(B block, T* out) const {
    typename B::Raw best[B::kRegisters];
    fold(block, best, [](auto& best, auto term, int, int64_t) {
      // These keep a NaN that is already the best.
      best = term == term ? (Max ? B::R::greater(term, best) : B::R::lesser(term, best)) : term;
    });
    GTSOPS_UNROLL for (int r = 0; r < B::kRegisters; ++r) block.store(out, r, best[r]);
  }

  // Calls `function(channel, the edge that gave its extreme)`.
  template <bool Max, class B, class Function>
  GTSOPS_INLINE void for_each_winner(B block, Function function) const {
    using Integers = typename B::R::Integers;
    using Integer = std::decay_t<decltype(Integers{}[0])>;
    typename B::Raw best[B::kRegisters];
    Integers winners[B::kRegisters] = {};
    fold(block, best, [&](auto& best, auto term, int r, int64_t number) {
      const Integers wins = beats<Max>(term, best);
      winners[r] = wins ? Integer(number) - Integers{} : winners[r];
      best = wins ? term : best;
    });
    const auto numbers = bit_cast<std::array<Integer, B::kRegisters * B::R::kWidth>>(winners);
    const Edges edges = edges_;
    GTSOPS_UNROLL for (int r = 0; r < B::kRegisters; ++r) {
      for (int lane = block.first_own_lane(r); lane < B::kCount; ++lane) {
        function(block.start(r) + lane, edges[numbers[r * B::R::kWidth + lane]]);
      }
    }
  }

 private:
  // Starts from the first term, and calls `combine(value, term, register, edge)` on the others.
  template <class B, class Combine>
  GTSOPS_INLINE void fold(B block, typename B::Raw* values, Combine combine) const {
    const auto term = [&](const Edge& edge, int r) {
      return Weighted ? block.load(features(edge), r) * edge.weight : block.load(features(edge), r);
    };
    GTSOPS_UNROLL for (int r = 0; r < B::kRegisters; ++r) values[r] = term(edges_[0], r);
    for (int64_t i = 1; i < edges_.count; ++i) {
      GTSOPS_UNROLL for (int r = 0; r < B::kRegisters; ++r)
          combine(values[r], term(edges_[i], r), r, i);
    }
  }

  const Terms<T> terms_;
  Buffer<int64_t> slots_, all_slots_;
  Edges edges_;
};

}  // namespace gtsops::GTSOPS_LEVEL
