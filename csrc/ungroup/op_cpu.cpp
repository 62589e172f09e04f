#include "common/cpu/blocks.h"
#include "common/cpu/edges.h"
#include "common/cpu/memory.h"
#include "ungroup/op.h"

namespace gtsops::GTSOPS_LEVEL {
namespace {

template <class T>
void ungroup(const Ungroup<T>& op, int threads) {
  const int64_t k = op.index.width, channels = op.out.width, work = op.grouped.rows * channels;
  for_each_edge_task(op.clouds, op.queries, work, threads, [&](const EdgeTask& task) {
    const OwnedRows owns = task.own(task.cloud, op.out);
    const Span cloud = task.cloud, queries = task.queries;
    struct Move {
      const T* terms;
      T* sum;
    };
    const Buffer<Move> moves(k);
    for (int64_t query = queries.start; query < queries.start + queries.size; ++query) {
      Move* end = moves.data();
      for (int64_t slot = 0; slot < k; ++slot) {
        const int64_t point = listed_row(cloud, op.index[query][slot], query);
        *end = {op.grouped[query * k + slot], op.out[std::max<int64_t>(point, 0)]};
        end += owns(point);  // A branch on this could not be predicted.
      }
      for_each_block<T>(0, channels, [&](auto block) {
        for (const Move* move = moves.data(); move < end; ++move) {
          block.add(move->sum, [&](int r) { return block.load(move->terms, r); });
        }
      });
    }
  });
}

}  // namespace
}  // namespace gtsops::GTSOPS_LEVEL

namespace gtsops {

template <class T, CpuLevel Level>
void run(const Ungroup<T>& op, Cpu<Level> cpu) {
  GTSOPS_LEVEL::prefer_huge_pages(op.out);
  GTSOPS_LEVEL::ungroup(op, cpu.threads);
}

GTSOPS_INSTANTIATE_CPU(Ungroup<float>);
GTSOPS_INSTANTIATE_CPU(Ungroup<double>);

}  // namespace gtsops
