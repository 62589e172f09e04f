#include <optional>

#include "index/nearest_cpu.h"
#include "knn/op.h"

namespace gtsops::GTSOPS_LEVEL {
namespace {

constexpr int kLeavesPerTask = 8;  // About 10 us.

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
  const Forest<T> forest(op.clouds, threads, &op.queries.batch);
  std::optional<Forest<T>> separate;
  const Forest<T>& queries = op.self_query ? forest : separate.emplace(op.queries, threads);
  queries.for_each_absent_row([&](int64_t row) { op.out.pad(row, 0); });

  const int64_t wanted = op.out.k() + (op.self_query && !op.include_self);
  const int32_t most = int32_t(std::min(wanted, op.clouds.batch.longest));
  queries.for_each_leaf(threads, kLeavesPerTask, [&] {
    return [&, nearest = Nearest<T, Dims>(dims, most, op.sq_reach)](const Tree<T>& own,
                                                                    int32_t number) mutable {
      const Tree<T>& tree = forest[own.span.cloud];
      const Leaf<T> leaf = own.leaf(number);
      const int32_t found = std::min(most, tree.size);
      const Ranked<T>* ranked = found ? nearest.search(tree, own, number, found) : nullptr;
      const Indices within = nearest.count_within_reach(found);
      for_each_lane(leaf.occupied(), [&](int lane) {
        const int32_t self = leaf.index[lane];
        write_row(op, own.span.start + self, tree.span.base, ranked, within[lane], lane, self);
      });
    };
  });
}

}  // namespace
}  // namespace gtsops::GTSOPS_LEVEL

namespace gtsops {

template <class T, CpuLevel Level>
void run(const Knn<T>& op, Cpu<Level> cpu) {
  if (op.out.k() == 0) return;
  GTSOPS_LEVEL::prefer_huge_pages(op.out.index);
  GTSOPS_LEVEL::prefer_huge_pages(op.out.sq_distance);
  with_dims(op.clouds.dims(), [&](auto dims) { GTSOPS_LEVEL::knn(op, dims, cpu.threads); });
}

GTSOPS_INSTANTIATE_CPU(Knn<float>);
GTSOPS_INSTANTIATE_CPU(Knn<double>);

}  // namespace gtsops
