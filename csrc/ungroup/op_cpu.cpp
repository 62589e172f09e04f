#include "common/cpu/edges.h"
#include "common/distance.h"
#include "ungroup/op.h"

namespace gtsops::GTSOPS_LEVEL {
namespace {

template <class T, class Channels>
void ungroup(const Ungroup<T>& op, Channels channels, int threads) {
  const int64_t work = op.grouped.rows * channels;
  for_each_edge_task(op.clouds, op.queries, work, threads, [&](const EdgeTask& task) {
    const OwnedRows owns = task.own(task.cloud, op.out);
    task.for_each_edge(op.index, [&](int64_t, int64_t edge, int64_t point) {
      if (!owns(point)) return;
      T* __restrict const sum = op.out[point];
      const T* const terms = op.grouped[edge];
      for (int c = 0, end = channels; c < end; ++c) sum[c] += terms[c];
    });
  });
}

}  // namespace
}  // namespace gtsops::GTSOPS_LEVEL

namespace gtsops {

template <class T, CpuLevel Level>
void run(const Ungroup<T>& op, Cpu<Level> cpu) {
  with_dims(int(op.out.width),
            [&](auto channels) { GTSOPS_LEVEL::ungroup(op, channels, cpu.threads); });
}

GTSOPS_INSTANTIATE_CPU(Ungroup<float>);
GTSOPS_INSTANTIATE_CPU(Ungroup<double>);

}  // namespace gtsops
