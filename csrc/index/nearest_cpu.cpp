#include "index/nearest_cpu.h"

namespace gtsops::GTSOPS_LEVEL {

template <class T, class Dims>
const Ranked<T>* Nearest<T, Dims>::search(const Tree<T>& tree, const Tree<T>& queries, int32_t leaf,
                                          int32_t count) {
  packet_.load(queries, leaf);
  count_ = count;
  blocks_ = queued_ = 0;
  worst_ = {sq_reach_, kNoPoint};
  traverse(tree, *this);
  if (queued_ > 0) {
    for (; queued_ < kBlock; ++queued_) {
      queued_distance_[queued_] = kInfinity<T>;
      queued_index_[queued_] = kNoPoint;
    }
    merge_queue();
  }
  for (int64_t rank = 0; rank < count; ++rank) {
    Ranked<T>& out = ranked_[rank];
    if (rank / kBlock < blocks_) {
      Keys<T>::unpack(&lists_[rank * kKeyGroups], out.sq_distance, out.index);
    } else {
      out = {kInfinity<T>, kNoPoint};
    }
  }
  return ranked_.data();
}

template <class T, class Dims>
GTSOPS_INLINE Mask Nearest<T, Dims>::screen(const Boxes<T>& boxes, Vec<T>& priority) const {
  priority = packet_.sq_gap_from_middle(boxes);
  return packet_.sq_gap_to_each(boxes) <= worst_.sq_distance.max();
}

template <class T, class Dims>
GTSOPS_INLINE bool Nearest<T, Dims>::reaches(const Boxes<T>& boxes, int child) const {
  const Vec<T> bound = packet_.sq_gap_to(boxes, child);
  return (bound < worst_.sq_distance) |
         ((bound == worst_.sq_distance) & (boxes.lowest_index[child] < worst_.index));
}

template <class T, class Dims>
GTSOPS_INLINE void Nearest<T, Dims>::visit(const Tree<T>& tree, int32_t number) {
  const Vec<T> limit = worst_.sq_distance;
  int queued = queued_;
  packet_.measure(tree.leaf(number), [&](int32_t index, const Vec<T>& sq_distance) {
    queued_distance_[queued] = sq_distance;
    queued_index_[queued] = index;
    queued += (sq_distance <= limit) != 0;
  });
  queued_ = queued;
  if (queued >= kBlock) merge_queue();
}

// Merges the last block of the queue into the lists.
template <class T, class Dims>
void Nearest<T, Dims>::merge_queue() {
  queued_ -= kBlock;
  const int32_t last_block = (count_ - 1) / kBlock;
  const int32_t block = std::min(blocks_, last_block);
  if (block == blocks_) {
    const Keys<T> none = Keys<T>::make(kInfinity<T>, kNoPoint, 0);
    std::fill_n(&lists_[int64_t{blocks_++} * kBlock * kKeyGroups], kBlock * kKeyGroups, none);
  }
  // The compiler drops every exchange that a short last block does not depend on.
  const int32_t tail = count_ - block * kBlock;
  if (tail == 1) {
    merge_queue<1>(block);
  } else {
    tail <= 4 ? merge_queue<4>(block) : tail <= 8 ? merge_queue<8>(block) : merge_queue<16>(block);
  }
  if (block == last_block) {
    Keys<T>::unpack(&lists_[int64_t{count_ - 1} * kKeyGroups], worst_.sq_distance, worst_.index);
    worst_.index = select(worst_.sq_distance > sq_reach_, kNoPoint, worst_.index);
    worst_.sq_distance = lesser(worst_.sq_distance, Vec<T>(sq_reach_));
  }
}

template <class T, class Dims>
template <int Tail>
void Nearest<T, Dims>::merge_queue(int32_t whole_blocks) {
  for (int group = 0; group < kKeyGroups; ++group) {
    Keys<T> carried[kBlock];
    GTSOPS_UNROLL for (int i = 0; i < kBlock; ++i) {
      carried[i] = Keys<T>::make(queued_distance_[queued_ + i], queued_index_[queued_ + i], group);
    }
    merge_into_list<kBlock, Tail, kKeyGroups>(&lists_[group], whole_blocks, carried);
  }
}

template class Nearest<float, ThreeDims>;
template class Nearest<float, int>;
template class Nearest<double, ThreeDims>;
template class Nearest<double, int>;
template class Nearest<float, Manhattan>;
template class Nearest<double, Manhattan>;

}  // namespace gtsops::GTSOPS_LEVEL
