// Probes that look into the balls of 16 neighbouring queries at once, a query a lane.
#pragma once

#include "index/keys_cpu.h"
#include "index/packet_cpu.h"

namespace gtsops::GTSOPS_LEVEL {

template <class T, class Dims>
class BallPacket {
 public:
  BallPacket(Dims dims, T sq_reach) : packet_(dims), sq_reach_(sq_reach) {}

  void load(const Tree<T>& queries, int32_t leaf) { packet_.load(queries, leaf); }

  GTSOPS_INLINE Mask children_touched(const Boxes<T>& boxes) const {
    return packet_.sq_gap_to_each(boxes) <= sq_reach_;
  }
  GTSOPS_INLINE Mask balls_touching(const Boxes<T>& boxes, int child) const {
    return packet_.sq_gap_to(boxes, child) <= sq_reach_;
  }

  // Calls `function(index, the balls that hold it)` on each lane of a leaf.
  template <class Function>
  GTSOPS_INLINE void scan(const Leaf<T>& leaf, Function function) const {
    const Vec<T> sq_reach = sq_reach_;
    packet_.measure(leaf, [&](int32_t index, const Vec<T>& sq_distance) {
      function(index, sq_distance <= sq_reach);
    });
  }

 private:
  Packet<T, Dims> packet_;
  T sq_reach_;
};

template <class T, class Dims>
class BallCounter {
 public:
  BallCounter(Dims dims, T sq_reach) : balls_(dims, sq_reach) {}

  Indices count(const Tree<T>& tree, const Tree<T>& queries, int32_t leaf) {
    balls_.load(queries, leaf);
    counts_ = 0;
    traverse(tree, *this);
    return counts_;
  }

  GTSOPS_INLINE Mask screen(const Boxes<T>& boxes, Vec<T>& priority) const {
    priority = 0;
    return balls_.children_touched(boxes);
  }
  GTSOPS_INLINE bool reaches(const Boxes<T>& boxes, int child) const {
    return balls_.balls_touching(boxes, child);
  }
  GTSOPS_INLINE void visit(const Tree<T>& tree, int32_t leaf) {
    Indices counts = counts_;
    balls_.scan(tree.leaf(leaf),
                [&](int32_t, Mask inside) { counts = select(inside, counts + 1, counts); });
    counts_ = counts;
  }

 private:
  BallPacket<T, Dims> balls_;
  Indices counts_;
};

// Selects as `Nearest` does, with the index as the whole key. Boxes with low indices go first, and
// those with none below a full list's last are passed over, so a huge ball costs little.
template <class T, class Dims>
class LowestIndices {
 public:
  LowestIndices(Dims dims, T sq_reach, int32_t count)
      : balls_(dims, sq_reach), lists_(round_up(count, kBlock)), count_(count) {}

  // Returns how many ranks were filled. A ball that runs out sooner ends in kNoPoint.
  int32_t search(const Tree<T>& tree, const Tree<T>& queries, int32_t leaf) {
    balls_.load(queries, leaf);
    blocks_ = queued_ = 0;
    last_ = kNoPoint;
    traverse(tree, *this);
    if (queued_ > 0) {
      while (queued_ < kBlock) queue_[queued_++] = kNoPoint;
      merge_queue();
    }
    return std::min(count_, blocks_ * kBlock);
  }

  GTSOPS_INLINE const Indices& operator[](int32_t rank) const { return lists_[rank]; }

  GTSOPS_INLINE Mask screen(const Boxes<T>& boxes, Vec<T>& priority) const {
    for (int lane = 0; lane < kLanes; ++lane) priority[lane] = T(boxes.lowest_index[lane]);
    return balls_.children_touched(boxes) & (boxes.lowest_index < last_.max());
  }
  GTSOPS_INLINE bool reaches(const Boxes<T>& boxes, int child) const {
    return balls_.balls_touching(boxes, child) & (boxes.lowest_index[child] < last_);
  }
  GTSOPS_INLINE void visit(const Tree<T>& tree, int32_t leaf) {
    const Indices last = last_;
    int queued = queued_;
    balls_.scan(tree.leaf(leaf), [&](int32_t index, Mask inside) {
      const Indices keys = select(inside, Indices(index), kNoPoint);
      queue_[queued] = keys;
      queued += (keys < last) != 0;
    });
    queued_ = queued;
    if (queued >= kBlock) merge_queue();
  }

 private:
  static constexpr int kBlock = 16;

  struct Key {
    Indices::R::Raw index;

    friend GTSOPS_INLINE void order(Key& first, Key& second) {
      const auto least = Indices::R::lesser(first.index, second.index);
      second.index = Indices::R::greater(first.index, second.index);
      first.index = least;
    }
  };

  void merge_queue() {
    queued_ -= kBlock;
    const int32_t last_block = (count_ - 1) / kBlock, block = std::min(blocks_, last_block);
    if (block == blocks_) std::fill_n(&lists_[blocks_++ * kBlock], kBlock, Indices(kNoPoint));
    for (int part = 0; part < Indices::kParts; ++part) {
      Key carried[kBlock];
      GTSOPS_UNROLL for (int i = 0; i < kBlock; ++i) carried[i] = {queue_[queued_ + i].parts[part]};
      Key* const list = reinterpret_cast<Key*>(lists_.data()) + part;
      merge_into_list<kBlock, kBlock, Indices::kParts>(list, block, carried);
    }
    if (block == last_block) last_ = lists_[count_ - 1];
  }

  BallPacket<T, Dims> balls_;
  Buffer<Indices> lists_;
  int32_t count_;
  int32_t blocks_;  // Blocks of the lists that have been written.
  Indices last_;
  int queued_;
  Indices queue_[kBlock + kLanes];
};

}  // namespace gtsops::GTSOPS_LEVEL
