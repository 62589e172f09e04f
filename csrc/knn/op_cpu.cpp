#include "knn/op.h"
#include "knn/scan_cpu.h"
#include "screen/screen_cpu.h"

namespace gtsops::GTSOPS_LEVEL {
namespace {

// Indexing or rounding a cloud costs as much as scanning it for this many queries.
constexpr int kMostQueriesScanned = 6;
constexpr int kValuesWorthAThread = 1 << 16;

// How many of a packet's first `found` ranks are within reach, for each lane.
template <class T>
GTSOPS_INLINE Indices count_within(T sq_reach, const Ranked<T>* ranked, int32_t found) {
  if (sq_reach == kInfinity<T>) return found;
  Indices within(0);
  for (int32_t rank = 0; rank < found; ++rank) {
    const Mask reached = ranked[rank].sq_distance <= sq_reach;
    if (!reached) break;
    within = select(reached, Indices(rank + 1), within);
  }
  return within;
}

// Copies one lane of a packet's results to its row. The query itself, if given, is moved to the
// front or left out; among duplicates it need not have ranked first, or at all.
template <class T>
GTSOPS_INLINE void write_row(const Knn<T>& op, int64_t row, int64_t base, const Ranked<T>* ranked,
                             int32_t found, int lane, int32_t self) {
  const int64_t k = op.out.k();
  int64_t* const index = op.out.index[row];
  T* const distance = op.out.sq_distance[row];
  int64_t slot = 0, rank = 0;
  const auto copy = [&] {
    index[slot] = base + ranked[rank].index[lane];
    distance[slot] = ranked[rank].sq_distance[lane];
  };
  if (op.self_query) {
    if (op.include_self) op.out.set(row, slot++, base + self, 0);
    for (; slot < k && ranked[rank].index[lane] != self; ++slot, ++rank) copy();
    ++rank;
  }
  for (const int64_t end = std::min(k, slot + found - rank); slot < end; ++slot, ++rank) copy();
  op.out.pad(row, slot);
}

template <class T, class Dims>
void knn(const Knn<T>& op, Dims dims, int threads) {
  const int32_t most = op.ranks();
  const auto pad = [&](int64_t row) { op.out.pad(row, 0); };
  for_each_packet<T>(op, threads, pad, [&] {
    return [&, nearest = Nearest<T, Dims>(dims, most, op.sq_reach)](
               const Tree<T>& tree, const Tree<T>& own, int32_t number) mutable {
      const Leaf<T> leaf = own.leaf(number);
      const int32_t found = std::min(most, tree.size);
      const Ranked<T>* ranked = found ? nearest.search(tree, own, number, found) : nullptr;
      const Indices within = count_within(op.sq_reach, ranked, found);
      for_each_lane(leaf.occupied(), [&](int lane) {
        const int32_t self = leaf.index[lane];
        write_row(op, own.span.start + self, tree.span.base, ranked, within[lane], lane, self);
      });
    };
  });
}

template <class T>
void screened_knn(const Knn<T>& op, int threads) {
  const auto pad = [&](int64_t row) { op.out.pad(row, 0); };
  const auto search = [&](Screen<T>& screen, const Panels<T>& panels, const Span& own,
                          const int32_t* selves, const T* const* queries, int count) {
    const int32_t found = std::min(op.ranks(), panels.size);
    const Ranked<T>* ranked = found ? screen.search(panels, queries, count, found) : nullptr;
    const int64_t base = op.clouds.batch.span(own.cloud).base;
    const Indices within = count_within(op.sq_reach, ranked, found);
    for (int lane = 0; lane < count; ++lane) {
      write_row(op, own.start + selves[lane], base, ranked, within[lane], lane, selves[lane]);
    }
  };
  for_each_screening(op.clouds, op.queries, op.ranks(), threads, pad, search);
}

// With fewer queries than threads, each thread scans a share of a query's cloud.
template <class T, class Dims>
void scanned_knn(const Knn<T>& op, Dims dims, int threads) {
  const Batch &clouds = op.clouds.batch, &queries = op.queries.batch;
  const int64_t shares = ceil_div(threads, std::max<int64_t>(queries.rows, 1));
  const int64_t grain = grain_for(kValuesWorthAThread * shares, clouds.clouds, clouds.rows * dims);
  std::vector<std::vector<Candidate<T>>> found(queries.rows * shares);
  parallel_for(threads, found.size(), grain, [&](int64_t task) {
    const int64_t row = task / shares, share = task % shares;
    const Span own = queries.span_of_row(row), cloud = clouds.span(own.cloud);
    if (row >= own.start + own.size || !all_finite(op.queries.points[row], dims)) return;
    found[task] = scan_for_nearest(
        op.clouds.points[cloud.start], dims, int32_t(cloud.size * share / shares),
        int32_t(cloud.size * (share + 1) / shares), op.queries.points[row], op.ranks());
  });
  const Buffer<Ranked<T>> ranked(op.ranks());
  for (int64_t row = 0; row < queries.rows; ++row) {
    std::vector<Candidate<T>>& all = found[row * shares];
    for (int64_t task = row * shares + 1; task < (row + 1) * shares; ++task) {
      all.insert(all.end(), found[task].begin(), found[task].end());
    }
    std::sort(all.begin(), all.end());
    const int32_t count = int32_t(std::min<int64_t>(op.ranks(), all.size()));
    for (int32_t rank = 0; rank < count; ++rank) ranked[rank] = {all[rank].first, all[rank].second};
    write_row(op, row, clouds.span(queries.span_of_row(row).cloud).base, ranked.data(),
              count_within(op.sq_reach, ranked.data(), count)[0], 0, -1);
  }
}

template <class T>
bool is_scanned(const Knn<T>& op) {
  if (op.self_query || op.manhattan || op.ranks() == 0) return false;
  for (int64_t cloud = 0; cloud < op.queries.batch.clouds; ++cloud) {
    if (op.queries.batch.size(cloud) > kMostQueriesScanned) return false;
  }
  return true;
}

}  // namespace
}  // namespace gtsops::GTSOPS_LEVEL

namespace gtsops {

template <class T, CpuLevel Level>
void run(const Knn<T>& op, Cpu<Level> cpu) {
  if (op.out.k() == 0) return;
  GTSOPS_LEVEL::prefer_huge_pages(op.out.index);
  GTSOPS_LEVEL::prefer_huge_pages(op.out.sq_distance);
  if (GTSOPS_LEVEL::is_scanned(op)) {
    return with_dims(op.clouds.dims(),
                     [&](auto dims) { GTSOPS_LEVEL::scanned_knn(op, dims, cpu.threads); });
  }
  if (op.is_screened()) return GTSOPS_LEVEL::screened_knn(op, cpu.threads);
  with_metric(op.clouds.dims(), op.manhattan,
              [&](auto dims) { GTSOPS_LEVEL::knn(op, dims, cpu.threads); });
}

GTSOPS_INSTANTIATE_CPU(Knn<float>);
GTSOPS_INSTANTIATE_CPU(Knn<double>);

}  // namespace gtsops
