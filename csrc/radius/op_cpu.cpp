#include "radius/op.h"
#include "radius/probes_cpu.h"
#include "screen/screen_cpu.h"

namespace gtsops::GTSOPS_LEVEL {
namespace {

// More than KNN needs, as a walk of the tree by index can stop early, and the screen cannot.
constexpr int kFewestAxesScreened = 24;

template <class T, class Dims>
GTSOPS_INLINE void write_row(const RadiusSearch<T>& op, Dims dims, const Span& cloud, int64_t row,
                             const LowestIndices<T, Dims>& lowest, int32_t ranks, int lane,
                             int32_t skipped) {
  const T *const points = op.clouds.points[cloud.start], *const query = op.queries.points[row];
  int64_t* __restrict const index = op.out.index[row];
  T* __restrict const sq_distance = op.out.sq_distance[row];
  const int64_t k = op.out.k(), base = cloud.base;
  int64_t slot = 0;
  for (int32_t rank = 0; rank < ranks && slot < k; ++rank) {
    const int64_t point = lowest[rank][lane];
    if (point == kNoPoint) break;
    index[slot] = base + point;
    sq_distance[slot] = sq_length(dims, [&](int a) { return points[point * dims + a] - query[a]; });
    slot += point != skipped;
  }
  op.out.pad(row, slot);
}

template <class T>
int32_t ranks_wanted(const RadiusSearch<T>& op) {
  return int32_t(std::min(op.out.k() + op.skips_self(), op.clouds.batch.longest + 1));
}

template <class T>
void screen_by_index(const RadiusSearch<T>& op, int threads) {
  const int32_t wanted = ranks_wanted(op);
  const auto pad = [&](int64_t row) { op.out.pad(row, 0); };
  const auto search = [&](Screen<T>& screen, const Panels<T>& panels, const Span& own,
                          const int32_t* selves, const T* const* queries, int count) {
    const Ranked<T>* ranked = screen.search_by_index(panels, queries, count, wanted, op.sq_reach());
    const int64_t base = op.clouds.batch.span(own.cloud).base;
    for (int lane = 0; lane < count; ++lane) {
      const int64_t row = own.start + selves[lane];
      int64_t slot = 0;
      for (int32_t rank = 0; rank < wanted && slot < op.out.k(); ++rank) {
        const int32_t point = ranked[rank].index[lane];
        if (point == kNoPoint) break;
        op.out.set(row, slot, base + point, ranked[rank].sq_distance[lane]);
        slot += !op.skips_self() || point != selves[lane];
      }
      op.out.pad(row, slot);
    }
  };
  for_each_screening(op.clouds, op.queries, wanted, threads, pad, search);
}

template <class T, class Dims>
void search_by_index(const RadiusSearch<T>& op, Dims dims, int threads) {
  const auto pad = [&](int64_t row) { op.out.pad(row, 0); };
  for_each_packet<T>(op, threads, pad, [&] {
    return [&, lowest = LowestIndices<T, Dims>(dims, op.sq_reach(), ranks_wanted(op))](
               const Tree<T>& tree, const Tree<T>& own, int32_t number) mutable {
      const int32_t ranks = lowest.search(tree, own, number);
      const Leaf<T> leaf = own.leaf(number);
      for_each_lane(leaf.occupied(), [&](int lane) {
        const int32_t self = leaf.index[lane];
        write_row(op, dims, tree.span, own.span.start + self, lowest, ranks, lane,
                  op.skips_self() ? self : -1);
      });
    };
  });
}

template <class T, class Dims>
void count(const RadiusCount<T>& op, Dims dims, int threads) {
  const auto clear = [&](int64_t row) { op.counts.data[row] = 0; };
  for_each_packet<T>(op, threads, clear, [&] {
    return [&, counter = BallCounter<T, Dims>(dims, op.sq_reach())](
               const Tree<T>& tree, const Tree<T>& own, int32_t number) mutable {
      const Indices counts = counter.count(tree, own, number);
      const Leaf<T> leaf = own.leaf(number);
      for_each_lane(leaf.occupied(), [&](int lane) {
        op.counts.data[own.span.start + leaf.index[lane]] = counts[lane] - op.skips_self();
      });
    };
  });
}

}  // namespace
}  // namespace gtsops::GTSOPS_LEVEL

namespace gtsops {

template <class T, CpuLevel Level>
void run(const RadiusSearch<T>& op, Cpu<Level> cpu) {
  if (!op.by_index || op.out.k() == 0) return run(op.as_knn(), cpu);
  GTSOPS_LEVEL::prefer_huge_pages(op.out.index);
  GTSOPS_LEVEL::prefer_huge_pages(op.out.sq_distance);
  if (op.clouds.dims() >= GTSOPS_LEVEL::kFewestAxesScreened && prefers_screen(op.clouds))
    return GTSOPS_LEVEL::screen_by_index(op, cpu.threads);
  with_dims(op.clouds.dims(),
            [&](auto dims) { GTSOPS_LEVEL::search_by_index(op, dims, cpu.threads); });
}

template <class T, CpuLevel Level>
void run(const RadiusCount<T>& op, Cpu<Level> cpu) {
  with_dims(op.clouds.dims(), [&](auto dims) { GTSOPS_LEVEL::count(op, dims, cpu.threads); });
}

GTSOPS_INSTANTIATE_CPU(RadiusSearch<float>);
GTSOPS_INSTANTIATE_CPU(RadiusSearch<double>);
GTSOPS_INSTANTIATE_CPU(RadiusCount<float>);
GTSOPS_INSTANTIATE_CPU(RadiusCount<double>);

}  // namespace gtsops
