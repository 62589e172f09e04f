// Lanes run over channels. The backward pass scatters, each thread into its own rows.
#include <vector>

#include "common/cpu/edges.h"
#include "common/cpu/memory.h"
#include "common/cpu/vec.h"
#include "edge_conv/op.h"

namespace gtsops::GTSOPS_LEVEL {
namespace {

constexpr int kCentresPerChunk = 64;  // Where the moments do not fix the chunks.

template <class T, bool Moments>
void extremes(const EdgeExtremes<T>& given, int threads) {
  prefer_huge_pages(given.picked);
  prefer_huge_pages(given.slots);
  prefer_huge_pages(given.centre_means);
  const Batch& centres = given.edges.centres;
  const int64_t channels = given.picked.width, k = given.edges.index.width;
  const int64_t chunks =
      Moments ? given.counts.rows / centres.clouds : ceil_div(centres.longest, kCentresPerChunk);
  // A run of chunks reads the same rows, which then stay in one core's cache.
  const int64_t tasks = centres.clouds * chunks;
  const int64_t grain =
      std::max(grain_for(4 * kWorkWorthAThread, tasks, centres.rows * channels * k),
               std::min(chunks, tasks / threads / 4));
  parallel_workers(threads, tasks, grain, [&] {
    return [&, rows = std::vector<int64_t>(k),
            sums = std::vector<ChunkSums<Vec<T>>>(channels / kLanes)](int64_t number) mutable {
      const EdgeExtremes<T> op = given;  // A copy, which the stores cannot change.
      const Span chunk = op.chunk(number, chunks), cloud = op.edges.clouds.span(chunk.cloud);
      std::fill(sums.begin(), sums.end(), ChunkSums<Vec<T>>{});
      int64_t total = 0;
      for (int64_t centre = chunk.start; centre < chunk.start + chunk.size; ++centre) {
        for (int64_t slot = 0; slot < k; ++slot) {
          rows[slot] = listed_row(cloud, op.edges.index[centre][slot], centre);
        }
        int32_t count = 0;
        for (int64_t c = 0; c < channels; c += kLanes) {
          count = op.template reduce<Vec<T>, Indices, Moments>(centre, c, rows.data(), total == 0,
                                                               sums[c / kLanes]);
        }
        total += count;
      }
      for (int64_t c = 0; Moments && c < channels; c += kLanes) {
        op.finish(number, c, total, sums[c / kLanes]);
      }
    };
  });
}

template <class T>
void gradient(const EdgeGradient<T>& given, const EdgeTask& task) {
  using V = Vec<T>;
  const EdgeGradient<T> op = given;
  const int64_t channels = op.grad_u.width, k = op.edges.index.width, cloud = task.cloud.cloud;
  const OwnedRows owns = task.own(task.cloud, op.grad_u), owns_centre = task.share_of(task.queries);
  std::vector<int64_t> degrees(owns.end - owns.begin);
  struct Target {
    T* sum;
    int32_t slot;
  };
  std::vector<Target> targets(k);

  for (int64_t centre = task.queries.start; centre < task.queries.start + task.queries.size;
       ++centre) {
    int32_t count = 0, owned = 0;
    for (int32_t slot = 0; slot < k; ++slot) {
      const int64_t row = listed_row(task.cloud, op.edges.index[centre][slot], centre);
      count += row >= 0;
      if (!owns(row)) continue;
      ++degrees[row - owns.begin];
      targets[owned++] = {op.grad_u[row], slot};
    }
    for (int64_t c = 0; owned && c < channels; c += kLanes) {
      // The part of u in z is added at the end, once for each point.
      const V passed = op.has_moments() ? op.through_moments(
                                              cloud, c, op.edges.template centre_part<V>(centre, c))
                                        : V(0);
      const V taken = passed + V::load(op.grad_picked[centre] + c);
      const Indices picked = Indices::load(op.slots[centre] + c);
      for (const Target *target = targets.data(), *end = target + owned; target < end; ++target) {
        T* const sum = target->sum + c;
        (V::load(sum) + select(picked == target->slot, taken, passed)).store(sum);
      }
    }
    for (int64_t c = 0; op.grad_v.rows && owns_centre(centre) && c < channels; c += kLanes) {
      op.template write_centre<V>(cloud, centre, c, count);
    }
  }
  for (int64_t row = owns.begin; op.has_moments() && row < owns.end; ++row) {
    const T degree = T(degrees[row - owns.begin]);
    for (int64_t c = 0; degree > 0 && c < channels; c += kLanes) {
      const V own = V::load(op.slopes[cloud] + c) * V::load(op.edges.u[row] + c) * degree;
      (V::load(op.grad_u[row] + c) + own).store(op.grad_u[row] + c);
    }
  }
}

}  // namespace
}  // namespace gtsops::GTSOPS_LEVEL

namespace gtsops {

template <class T, CpuLevel Level>
void run(const EdgeExtremes<T>& op, Cpu<Level> cpu) {
  op.has_moments() ? GTSOPS_LEVEL::extremes<T, true>(op, cpu.threads)
                   : GTSOPS_LEVEL::extremes<T, false>(op, cpu.threads);
}

template <class T, CpuLevel Level>
void run(const EdgeGradient<T>& op, Cpu<Level> cpu) {
  using namespace GTSOPS_LEVEL;
  prefer_huge_pages(op.grad_u);
  prefer_huge_pages(op.grad_v);
  const int64_t work = op.edges.index.rows * op.edges.index.width * op.grad_u.width;
  for_each_edge_task(op.edges.clouds, op.edges.centres, work, cpu.threads,
                     [&](const EdgeTask& task) { gradient(op, task); });
}

GTSOPS_INSTANTIATE_CPU(EdgeExtremes<float>);
GTSOPS_INSTANTIATE_CPU(EdgeExtremes<double>);
GTSOPS_INSTANTIATE_CPU(EdgeGradient<float>);
GTSOPS_INSTANTIATE_CPU(EdgeGradient<double>);

}  // namespace gtsops
