// The CPU's selection primitive: the nearest points of 16 neighbouring queries at once.
//
// Each lane is a query. A candidate is queued if any lane could use it, and every 16 queued go
// through a sorting network into the lanes' sorted lists. Nothing branches on a single distance.
#pragma once

#include "index/keys_cpu.h"
#include "index/packet_cpu.h"

namespace gtsops::GTSOPS_LEVEL {

template <class T>
struct Ranked {
  Vec<T> sq_distance;
  Indices index;  // kNoPoint once the cloud has run out.
};

template <class T, class Dims>
class Nearest {
 public:
  Nearest(Dims dims, int32_t most, T sq_reach = kInfinity<T>)
      : packet_(dims),
        lists_(round_up(most, kBlock) * kKeyGroups),
        ranked_(most),
        sq_reach_(sq_reach) {}

  // Ranks the `count` nearest points of `tree`, from 1 to `most`, for a leaf of `queries`.
  // Ranks beyond the reach are only known to be beyond it.
  const Ranked<T>* search(const Tree<T>& tree, const Tree<T>& queries, int32_t leaf, int32_t count);

  Mask screen(const Boxes<T>& boxes, Vec<T>& priority) const;
  bool reaches(const Boxes<T>& boxes, int child) const;
  void visit(const Tree<T>& tree, int32_t leaf);

 private:
  static constexpr int kBlock = 16;

  void merge_queue();
  template <int Tail>
  void merge_queue(int32_t whole_blocks);

  Packet<T, Dims> packet_;
  Buffer<Keys<T>> lists_;  // [rank][group]
  Buffer<Ranked<T>> ranked_;
  T sq_reach_;
  int32_t count_;
  int32_t blocks_;  // Blocks of the lists that have been written.
  Ranked<T> worst_;
  int queued_;
  Vec<T> queued_distance_[kBlock + kLanes];
  int32_t queued_index_[kBlock + kLanes];
};

}  // namespace gtsops::GTSOPS_LEVEL
