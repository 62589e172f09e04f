// Finishes the walk of one centre, however deep it goes.
//
// Each round pools the candidates that no pick blocks, from the nearest such out to some multiple
// of its distance. Boxes that were walked already, or lie inside a blocked cone, are skipped.
#pragma once

#include "index/tree_cpu.h"
#include "log_polar/op.h"

namespace gtsops::GTSOPS_LEVEL {

template <class T, class Dims>
class DeepWalk {
 public:
  DeepWalk(const LogPolar<T>& op, Dims dims) : op_(op), cone_(op), dims_(dims) {}

  // The centre's row has `filled` slots, and every point up to (walked, walked_index) is decided.
  // Returns the number of slots filled in the end.
  int64_t finish(const Tree<T>& tree, int64_t row, int64_t filled, T walked, int32_t walked_index) {
    centre_ = op_.clouds.points[row];
    walked_ = walked;
    walked_index_ = walked > 0 ? walked_index : kNoPoint;
    const auto point = [&](int64_t index) {
      return op_.clouds.points[tree.span.start + index - tree.span.base];
    };
    int64_t oldest = op_.include_self;
    while (true) {
      const T* const sq_distance = op_.out.sq_distance[row];
      while (oldest < filled && !(root(walked_) < cone_.reach(root(sq_distance[oldest])))) ++oldest;
      picks_.resize(std::max<size_t>(picks_.size(), (filled - oldest + 1) * pick_size()));
      picks_end_ = picks_.data();
      for (int64_t slot = oldest; slot < filled; ++slot, picks_end_ += pick_size()) {
        const T *pick = point(op_.out.index[row][slot]), length = root(sq_distance[slot]);
        describe_pick(length, [&](int axis) { return (pick[axis] - centre_[axis]) / length; });
      }

      growth_ = std::min(kMostGrowth, kLeastGrowth + kGrowthPerSlot * T(op_.out.k() - filled));
      limit_ = kInfinity<T>;
      pooled_ = 0;
      traverse(tree, *this);
      filled = drain_pool(tree.span.base, row, filled);
      if (filled == op_.out.k() || limit_ == kInfinity<T>) return filled;
      walked_ = limit_;
      walked_index_ = kNoPoint;
    }
  }

  GTSOPS_INLINE Mask screen(const Boxes<T>& boxes, Vec<T>& priority) const {
    const auto low = [&](int axis) { return boxes.low(axis) - centre_[axis]; };
    const auto high = [&](int axis) { return boxes.high(axis) - centre_[axis]; };
    priority = sq_length(dims_, [&](int a) { return near_gap<Vec<T>>(low(a), high(a), 0, 0); });
    const Vec<T> farthest =
        sq_length(dims_, [&](int a) { return far_gap<Vec<T>>(low(a), high(a), 0); });
    Mask open = (priority <= limit_) &
                (walked_index_ == kNoPoint ? farthest > walked_ : farthest >= walked_);
    const auto ball = cone_.ball_around(dims_, low, high);
    for (const T* pick = picks_.data(); pick < picks_end_; pick += pick_size()) {
      const auto unit = [&](int axis) { return pick[kUnit + axis]; };
      open &= ~cone_.blocks_all(dims_, ball, low, high, unit, pick[kLength]);
    }
    return open;
  }

  GTSOPS_INLINE bool reaches(const Boxes<T>& boxes, int child) const {
    return sq_length(dims_, [&](int a) {
             return near_gap(boxes.low(a)[child], boxes.high(a)[child], centre_[a], centre_[a]);
           }) <= limit_;
  }

  GTSOPS_INLINE void visit(const Tree<T>& tree, int32_t number) {
    const Leaf<T> leaf = tree.leaf(number);
    const Vec<T> sq_distance = sq_length(dims_, [&](int a) { return leaf[a] - centre_[a]; });
    Mask live =
        (sq_distance <= limit_) &
        ((sq_distance > walked_) | ((sq_distance == walked_) & (leaf.index > walked_index_)));
    if (!live) return;

    if (pooled_ == groups_.size()) {
      groups_.resize(2 * pooled_ + kLanes);
      units_.resize(groups_.size() * dims_);
    }
    Vec<T>* const unit = &units_[pooled_ * dims_];
    const Vec<T> length = root(sq_distance);
    for (int a = 0; a < dims_; ++a) unit[a] = (leaf[a] - centre_[a]) / length;
    for (const T* pick = picks_.data(); pick < picks_end_; pick += pick_size()) {
      live &= ~blocked_by(pick, unit, length);
    }
    groups_[pooled_] = {select(live, sq_distance, kNaN<T>), length, &leaf.index};
    pooled_ += live != 0;
    limit_ = lesser(select(live, sq_distance, kInfinity<T>).min() * growth_, limit_);
  }

 private:
  // How far a round looks, in squared distance. On a scan line each pick is about a quarter
  // farther than the last by that measure; on a surface, less.
  static constexpr T kLeastGrowth = 1, kGrowthPerSlot = 0.25, kMostGrowth = 4;

  // A pick is a run of numbers.
  enum { kLength, kReach, kUnit };
  GTSOPS_INLINE int pick_size() const { return kUnit + dims_; }

  // The candidates from one leaf.
  struct Group {
    Vec<T> sq_distance;  // NaN where there is none.
    Vec<T> length;
    const Indices* index;
  };

  template <class Unit>
  GTSOPS_INLINE void describe_pick(T length, Unit unit) {
    picks_end_[kLength] = length;
    picks_end_[kReach] = cone_.reach(length);
    for (int axis = 0; axis < dims_; ++axis) picks_end_[kUnit + axis] = unit(axis);
  }

  GTSOPS_INLINE Mask blocked_by(const T* pick, const Vec<T>* unit, const Vec<T>& length) const {
    const Vec<T> cosine = sum_over_axes(dims_, [&](int a) { return unit[a] * pick[kUnit + a]; });
    return cone_.template blocks<Vec<T>>(cosine, length, pick[kReach]);
  }

  // Takes the nearest candidate and drops those that it blocks, while any is within the limit.
  int64_t drain_pool(int64_t base, int64_t row, int64_t filled) {
    Vec<T> nearest(kInfinity<T>);
    for (size_t g = 0; g < pooled_; ++g) nearest = lesser(groups_[g].sq_distance, nearest);
    while (true) {
      const T sq_distance = nearest.min();
      if (sq_distance > limit_) return filled;
      // The lowest index among equals, then its place.
      uint64_t best = ~uint64_t{0};
      for (size_t g = 0; g < pooled_; ++g) {
        const Mask tied = groups_[g].sq_distance == sq_distance;
        const int lane = lowest_lane(tied | 1u << (kLanes - 1));
        const uint64_t key = uint64_t((*groups_[g].index)[lane]) << 32 | (g * kLanes + lane);
        best = std::min(best, tied ? key : best);
      }
      if (best == ~uint64_t{0}) return filled;
      op_.out.set(row, filled++, base + int64_t(best >> 32), sq_distance);
      if (filled == op_.out.k()) return filled;

      const size_t group = uint32_t(best) / kLanes, lane = best % kLanes;
      describe_pick(groups_[group].length[lane],
                    [&](int axis) { return units_[group * dims_ + axis][lane]; });
      nearest = kInfinity<T>;
      for (size_t g = 0; g < pooled_; ++g) {
        const Mask gone = blocked_by(picks_end_, &units_[g * dims_], groups_[g].length) |
                          Mask(g == group) << lane;
        groups_[g].sq_distance = select(gone, kNaN<T>, groups_[g].sq_distance);
        nearest = lesser(groups_[g].sq_distance, nearest);
      }
    }
  }

  const LogPolar<T>& op_;
  Cone<T> cone_;
  Dims dims_;
  const T* centre_;
  T walked_;
  int32_t walked_index_;
  T growth_, limit_;
  std::vector<T> picks_;  // Those that reach past `walked_`, and room for one more.
  T* picks_end_;
  std::vector<Group> groups_;
  std::vector<Vec<T>> units_;  // [group][axis]
  size_t pooled_;
};

}  // namespace gtsops::GTSOPS_LEVEL
