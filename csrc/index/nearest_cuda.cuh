// The GPU's selection primitive: a warp keeps one query's nearest points sorted in its registers.
#pragma once

#include "index/tree_cuda.cuh"

namespace gtsops::cuda {

// Finds the first `count` points, at most 32 * Registers, whose keys are `from` or later. A longer
// list is a series of such searches. The filter has
//
//   bool accepts(point, key)
//   bool rejects_all(box)      true only if it accepts no point of the box
template <class T, class Dims, int Registers, class Filter>
class Nearest {
 public:
  GTSOPS_DEVICE Nearest(const Point<T, Dims>& query, Dims dims, int count, Key<T> from,
                        const Filter& filter, T sq_reach = kInfinity<T>)
      : query_(query),
        dims_(dims),
        count_(count),
        from_(from),
        filter_(filter),
        last_(Key<T>::of(sq_reach, kNoPoint)) {
#pragma unroll
    for (int r = 0; r < Registers; ++r) ranked[r] = Key<T>::none();
  }

  // Register r holds rank 32 r + lane. Only ranks below `count` are meaningful.
  Key<T> ranked[Registers];

  // The key of the last rank; it does not exist if the points within reach ran out.
  GTSOPS_DEVICE Key<T> limit() const { return last_; }

  GTSOPS_DEVICE Key<T> bound(const Box<T>& box) const {
    if (from_.bits > 0) {
      const T farthest =
          sq_length(dims_, [&](int a) { return far_gap(box.low[a], box.high[a], query_[a]); });
      if (farthest < from_.sq_distance()) return Key<T>::none();
    }
    if (filter_.rejects_all(box)) return Key<T>::none();
    return Key<T>::of(sq_gap(box, query_, dims_), *box.lowest_index);
  }

  GTSOPS_DEVICE void visit(bool real, const Strided<T>& point, int32_t index) {
    const Key<T> key =
        Key<T>::of(sq_length(dims_, [&](int a) { return point[a] - query_[a]; }), index);
    keep(real && is_next(key) && filter_.accepts(point, key), key);
  }

  // For a point that is measured already, and needs no filter.
  GTSOPS_DEVICE void offer(bool real, Key<T> key) { keep(real && is_next(key), key); }

 private:
  // An insertion takes 2 shuffles of a key; sorting and merging take 21.
  static constexpr int kMostInserted = 8;

  GTSOPS_DEVICE bool is_next(Key<T> key) const { return key < last_ && !(key < from_); }

  GTSOPS_DEVICE void keep(bool wanted, Key<T> key) {
    unsigned offers = ballot(wanted);
    if (!offers) return;
    if (__popc(offers) > kMostInserted) {
      merge(wanted ? key : Key<T>::none());
    } else {
      for (; offers; offers &= offers - 1) insert(shuffle(key, lowest_lane(offers)));
    }
    Key<T> last = ranked[0];
#pragma unroll
    for (int r = 1; r < Registers; ++r) last = count_ > r * kWarpSize ? ranked[r] : last;
    last_ = lesser(shuffle(last, (count_ - 1) % kWarpSize), last_);
  }

  GTSOPS_DEVICE void insert(Key<T> key) {
    const int lane = lane_id();
#pragma unroll
    for (int r = Registers - 1; r >= 0; --r) {
      const Key<T> below = r > 0 ? ranked[r > 0 ? r - 1 : 0] : Key<T>::first();
      const Key<T> previous =
          shuffle(lane == kWarpSize - 1 ? below : ranked[r], (lane + kWarpSize - 1) % kWarpSize);
      if (key < ranked[r]) ranked[r] = greater(previous, key);
    }
  }

  GTSOPS_DEVICE void merge(Key<T> key) {
    Key<T> carried = warp_sort(key);
#pragma unroll
    for (int r = 0; r < Registers; ++r) {
      const Key<T> kept = ranked[r], reversed = shuffle_xor(carried, kWarpSize - 1);
      ranked[r] = warp_sort_bitonic(lesser(kept, reversed));
      if (r + 1 < Registers) carried = warp_sort_bitonic(greater(kept, reversed));
    }
  }

  const Point<T, Dims>& query_;
  Dims dims_;
  int count_;
  Key<T> from_;
  const Filter& filter_;
  Key<T> last_;
};

}  // namespace gtsops::cuda
