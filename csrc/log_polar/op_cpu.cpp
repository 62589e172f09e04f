// Most centres finish within a few times k candidates. Those are fetched and walked for a leaf of
// centres at once, a centre a lane; the others go on alone in DeepWalk.
#include "index/nearest_cpu.h"
#include "log_polar/deep_walk_cpu.h"

namespace gtsops::GTSOPS_LEVEL {
namespace {

constexpr int kLeavesPerTask = 4;
constexpr int kCandidatesPerSlot = 3;
constexpr int kMostCandidates = 256;  // Past this, ranking them costs more than pooling them.

template <class T, class Dims>
class PacketWalk {
 public:
  PacketWalk(const LogPolar<T>& op, Dims dims)
      : op_(op),
        cone_(op),
        dims_(dims),
        depth_(int32_t(
            std::min<int64_t>(round_up(kCandidatesPerSlot * op.out.k(), kLanes), kMostCandidates))),
        nearest_(dims, depth_),
        picks_(int64_t{depth_} * pick_size()),
        deep_(op, dims) {}

  void operator()(const Tree<T>& tree, int32_t number) {
    const Leaf<T> leaf = tree.leaf(number);
    const Span& span = tree.span;
    const int32_t depth = std::min(depth_, tree.size);
    const Ranked<T>* ranked = nearest_.search(tree, tree, number, depth);
    Mask taken[kMostCandidates];
    const int32_t walked = walk(span, ranked, depth, leaf.occupied(), taken);

    int64_t filled[kLanes];
    for_each_lane(leaf.occupied(), [&](int lane) {
      filled[lane] = op_.include_self;
      op_.out.set(span.start + leaf.index[lane], 0, span.base + leaf.index[lane], 0);
    });
    for (int32_t rank = 0; rank < walked; ++rank) {
      for_each_lane(taken[rank], [&](int lane) {
        op_.out.set(span.start + leaf.index[lane], filled[lane]++,
                    span.base + ranked[rank].index[lane], ranked[rank].sq_distance[lane]);
      });
    }
    for_each_lane(leaf.occupied(), [&](int lane) {
      const int64_t row = span.start + leaf.index[lane];
      if (filled[lane] < op_.out.k() && depth < tree.size) {
        const Ranked<T>& last = ranked[depth - 1];
        filled[lane] =
            deep_.finish(tree, row, filled[lane], last.sq_distance[lane], last.index[lane]);
      }
      op_.out.pad(row, filled[lane]);
    });
  }

 private:
  // A pick is a run of vectors. Its reach is zero in the lanes that did not take it.
  enum { kReach, kUnit };
  GTSOPS_INLINE int pick_size() const { return kUnit + dims_; }

  // Marks the lanes that take each rank, and returns the number of ranks walked.
  int32_t walk(const Span& span, const Ranked<T>* ranked, int32_t depth, Mask walking,
               Mask* taken) {
    const T* const points = op_.clouds.points[span.start];
    Indices free_slots(int32_t(std::min<int64_t>(op_.out.k() - op_.include_self, kNoPoint)));
    Vec<T>*oldest = picks_.data(), *next = oldest;
    int32_t rank = 0;
    for (; rank < depth && (walking &= free_slots > 0); ++rank) {
      const Vec<T> length = root(ranked[rank].sq_distance);
      for (int a = 0; a < dims_; ++a) {
        next[kUnit + a] =
            (Vec<T>::gather(points + a, ranked[rank].index, dims_) - nearest_.packet()[a]) / length;
      }
      while (oldest < next && !((length < oldest[kReach]) & walking)) oldest += pick_size();
      Mask takers = walking & (length > T(0));
      for (const Vec<T>* pick = oldest; pick < next; pick += pick_size()) {
        const Vec<T> cosine =
            sum_over_axes(dims_, [&](int a) { return next[kUnit + a] * pick[kUnit + a]; });
        takers &= ~cone_.blocks(cosine, length, pick[kReach]);
      }
      next[kReach] = select(takers, cone_.reach(length), T(0));
      next += pick_size();
      free_slots = select(takers, free_slots - 1, free_slots);
      taken[rank] = takers;
    }
    return rank;
  }

  const LogPolar<T>& op_;
  Cone<T> cone_;
  Dims dims_;
  int32_t depth_;
  Nearest<T, Dims> nearest_;
  Buffer<Vec<T>> picks_;
  DeepWalk<T, Dims> deep_;
};

template <class T, class Dims>
void log_polar(const LogPolar<T>& op, Dims dims, int threads) {
  prefer_huge_pages(op.out.index);
  prefer_huge_pages(op.out.sq_distance);
  const Forest<T> forest(op.clouds, threads);
  forest.for_each_absent_row([&](int64_t row) { op.out.pad(row, 0); });
  forest.for_each_leaf(threads, kLeavesPerTask, [&] { return PacketWalk<T, Dims>(op, dims); });
}

}  // namespace
}  // namespace gtsops::GTSOPS_LEVEL

namespace gtsops {

template <class T, CpuLevel Level>
void run(const LogPolar<T>& op, Cpu<Level> cpu) {
  if (op.out.k() == 0) return;
  with_dims(op.clouds.dims(), [&](auto dims) { GTSOPS_LEVEL::log_polar(op, dims, cpu.threads); });
}

GTSOPS_INSTANTIATE_CPU(LogPolar<float>);
GTSOPS_INSTANTIATE_CPU(LogPolar<double>);

}  // namespace gtsops
