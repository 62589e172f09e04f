// A thread a cloud: each step depends on the last, and is too short to share.
#include <stdexcept>
#include <string>

#include "farthest/op.h"
#include "farthest/samplers_cpu.h"

namespace gtsops::GTSOPS_LEVEL {
namespace {

// Building the tree costs about as much as this many steps that update every point.
constexpr int kFewSamples = 128;
// Updating this many registers of distances is as quick as a step through the tree.
constexpr int kFewRegisters = 48;
// With more axes, boxes prune only a large cloud, and only if it does not fill them all.
constexpr int kFewAxes = 8;
constexpr int kFewPointsOfManyAxes = 16384;
constexpr int kPointsWorthAThread = 512;

template <class T>
bool repays_pruning(const Span& cloud, const Span& samples, int dims) {
  const int few_points =
      dims <= kFewAxes ? kFewRegisters * Register<T>::kWidth : kFewPointsOfManyAxes;
  return samples.size > kFewSamples && cloud.size > few_points;
}

// Once the farthest point is at zero, all those left are, and they follow in order of index.
template <class T>
void append_duplicates(const Clouds<T>& clouds, const Span& cloud, int64_t* picks, int32_t taken,
                       int32_t count) {
  std::vector<bool> picked(cloud.size);
  for (int32_t i = 0; i < taken; ++i) picked[picks[i] - cloud.base] = true;
  for (int32_t i = 0; taken < count; ++i) {
    if (!picked[i] && all_finite(clouds.points[cloud.start + i], clouds.dims()))
      picks[taken++] = cloud.base + i;
  }
}

// `count` is from one to the number of finite points.
template <class T, class Sampler>
void sample(const Farthest<T>& op, const Span& cloud, Sampler sampler, int64_t* picks,
            int32_t count) {
  const View<const T> points{op.clouds.points[cloud.start], cloud.size, op.clouds.dims()};
  for (int32_t taken = 0, pick = op.first_pick(cloud);;) {
    picks[taken++] = cloud.base + pick;
    if (taken == count) return;
    const Remotest<T> next = sampler.add(points[pick]);
    if (next.sq_distance == 0) return append_duplicates(op.clouds, cloud, picks, taken, count);
    pick = next.index;
  }
}

template <class T, class Dims>
void farthest(const Farthest<T>& op, Dims dims, int threads) {
  const Batch& batch = op.clouds.batch;
  // The forest leaves a cloud in its order if it has no queries.
  std::vector<int64_t> queries(batch.clouds);
  for (int64_t number = 0; number < batch.clouds; ++number) {
    const Span cloud = batch.span(number);
    if (!op.has_valid_start(cloud)) {
      throw std::out_of_range(kBadStart + ("; got " + std::to_string(op.start_of(cloud))) +
                              " for cloud " + std::to_string(number) + ", which has " +
                              std::to_string(cloud.size) + " points");
    }
    queries[number] = repays_pruning<T>(cloud, op.samples.span(number), dims) ? kNoPoint : 0;
  }
  const Batch pruned{{queries.data()}, batch.clouds};
  const Forest<T> forest(op.clouds, threads, &pruned);

  const int64_t grain = grain_for(kPointsWorthAThread, batch.clouds, batch.rows);
  parallel_for(threads, batch.clouds, grain, [&](int64_t number) {
    const Tree<T>& tree = forest[number];
    const Span samples = op.samples.span(number);
    int64_t* const picks = op.index.data + samples.start;
    const int32_t count = std::min(samples.size, tree.size);
    std::fill(picks + count, picks + samples.capacity, -1);
    if (count == 0) return;
    queries[number] ? sample(op, tree.span, PruningSampler<T, Dims>(tree, dims), picks, count)
                    : sample(op, tree.span, DenseSampler<T, Dims>(tree, dims), picks, count);
  });
}

}  // namespace
}  // namespace gtsops::GTSOPS_LEVEL

namespace gtsops {

template <class T, CpuLevel Level>
void run(const Farthest<T>& op, Cpu<Level> cpu) {
  with_dims(op.clouds.dims(), [&](auto dims) { GTSOPS_LEVEL::farthest(op, dims, cpu.threads); });
}

GTSOPS_INSTANTIATE_CPU(Farthest<float>);
GTSOPS_INSTANTIATE_CPU(Farthest<double>);

}  // namespace gtsops
