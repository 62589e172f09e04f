// Most centres finish within a few times k candidates. Those are fetched and walked for a leaf of
// centres at once, a centre a lane; the others go on alone in DeepWalk.
#include "log_polar/deep_walk_cpu.h"
#include "screen/screen_cpu.h"

namespace gtsops::GTSOPS_LEVEL {
namespace {

constexpr int kLeavesPerTask = 4;
constexpr int kMostCandidates = 256;  // Past this, ranking them costs more than pooling them.

template <class T, class Dims>
class PacketWalk {
 public:
  PacketWalk(const LogPolar<T>& op, Dims dims, int32_t depth)
      : op_(op),
        cone_(op),
        dims_(dims),
        depth_(depth),
        packet_(dims),
        picks_(int64_t{depth_} * pick_size()),
        deep_(op, dims) {}

  // `ranked` has the leaf's nearest points, to this depth or to the end of the cloud.
  void operator()(const Tree<T>& tree, int32_t number, const Ranked<T>* ranked) {
    const Leaf<T> leaf = tree.leaf(number);
    const Span& span = tree.span;
    const int32_t depth = std::min(depth_, tree.size);
    packet_.load(tree, number);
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
            (Vec<T>::gather(points + a, ranked[rank].index, dims_) - packet_[a]) / length;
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
  Packet<T, Dims> packet_;
  Buffer<Vec<T>> picks_;
  DeepWalk<T, Dims> deep_;
};

template <class T, class Dims>
void log_polar(const LogPolar<T>& op, Dims dims, int threads) {
  prefer_huge_pages(op.out.index);
  prefer_huge_pages(op.out.sq_distance);
  const Forest<T> forest(op.clouds, threads);
  forest.for_each_absent_row([&](int64_t row) { op.out.pad(row, 0); });
  const int32_t depth = int32_t(
      std::min<int64_t>(round_up(kCandidatesPerSlot * op.out.k(), kLanes), kMostCandidates));
  // `make_search()` gives a thread's function from (tree, leaf, count) to the ranked points.
  const auto walk_leaves = [&](int64_t grain, auto make_search) {
    forest.for_each_leaf(threads, grain, [&] {
      return [&, walk = PacketWalk<T, Dims>(op, dims, depth), search = make_search()](
                 const Tree<T>& tree, int32_t number) mutable {
        walk(tree, number, search(tree, number, std::min(depth, tree.size)));
      };
    });
  };
  if constexpr (!std::is_same_v<Dims, ThreeDims>) {
    if (prefers_screen(op.clouds)) {
      const PerGroup<Panels<T>> all_panels = panels_of(op.clouds, threads);
      return walk_leaves(all_panels.grain(op.clouds.batch.rows / kLanes), [&] {
        return [&, panels_of = all_panels.reader(), screen = Screen<T>(dims, depth)](
                   const Tree<T>& tree, int32_t number, int32_t count) mutable {
          const Leaf<T> leaf = tree.leaf(number);
          const T* centres[kLanes];
          for_each_lane(leaf.occupied(), [&](int lane) {
            centres[lane] = op.clouds.points[tree.span.start + leaf.index[lane]];
          });
          return screen.search(panels_of(tree.span.cloud), centres, count_lanes(leaf.occupied()),
                               count);
        };
      });
    }
  }
  walk_leaves(kLeavesPerTask, [&] {
    return [nearest = Nearest<T, Dims>(dims, depth)](const Tree<T>& tree, int32_t number,
                                                     int32_t count) mutable {
      return nearest.search(tree, tree, number, count);
    };
  });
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
