#include <stdexcept>

#include "common/cpu/parallel.h"
#include "common/distance.h"
#include "knn/op.h"

namespace gtsops::GTSOPS_LEVEL {
namespace {

constexpr int kEdgesWorthAThread = 8192;

// A task owns a share of one cloud's queries and a share of its points. It reads all the edges of
// the cloud and adds only to what it owns, so no sum depends on the number of shares.
template <class T, class Dims>
void distance_gradient(const DistanceGradient<T>& op, Dims dims, int threads) {
  const int64_t clouds = op.clouds.batch.clouds, k = op.index.width;
  const int64_t edges = op.index.rows * k;
  const int64_t shares = edges > kEdgesWorthAThread ? ceil_div(threads, clouds) : 1;
  const int64_t tasks = clouds * shares;

  parallel_for(threads, tasks, grain_for(kEdgesWorthAThread, tasks, edges), [&](int64_t task) {
    const Span cloud = op.clouds.batch.span(task / shares);
    const Span queries = op.queries.batch.span(task / shares);
    const auto own_rows = [&](const Span& span, const View<T>& gradient) {
      const int64_t begin = span.start + span.capacity * (task % shares) / shares;
      const int64_t end = span.start + span.capacity * (task % shares + 1) / shares;
      std::fill(gradient[begin], gradient[end], T(0));
      return [=](int64_t row) { return row >= begin && row < end; };
    };
    const auto owns_point = own_rows(cloud, op.grad_points);
    const auto owns_query = own_rows(queries, op.grad_queries);

    for (int64_t query = queries.start; query < queries.start + queries.size; ++query) {
      for (int64_t slot = 0; slot < k && op.index[query][slot] >= 0; ++slot) {
        const int64_t local = op.index[query][slot] - cloud.base, point = cloud.start + local;
        if (local < 0 || local >= cloud.size) throw std::out_of_range(kBadNeighbor);
        const T weight = 2 * op.grad_sq_distance[query][slot];
        const auto add_pull = [&](T* __restrict gradient, const T* from, const T* to) {
          for (int axis = 0; axis < dims; ++axis)
            gradient[axis] += weight * (from[axis] - to[axis]);
        };
        const T *p = op.clouds.points[point], *q = op.queries.points[query];
        if (owns_query(query)) add_pull(op.grad_queries[query], q, p);
        if (owns_point(point)) add_pull(op.grad_points[point], p, q);
      }
    }
  });
}

}  // namespace
}  // namespace gtsops::GTSOPS_LEVEL

namespace gtsops {

template <class T, CpuLevel Level>
void run(const DistanceGradient<T>& op, Cpu<Level> cpu) {
  with_dims(op.clouds.dims(),
            [&](auto dims) { GTSOPS_LEVEL::distance_gradient(op, dims, cpu.threads); });
}

GTSOPS_INSTANTIATE_CPU(DistanceGradient<float>);
GTSOPS_INSTANTIATE_CPU(DistanceGradient<double>);

}  // namespace gtsops
