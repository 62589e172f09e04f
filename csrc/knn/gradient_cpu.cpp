#include "common/cpu/edges.h"
#include "common/distance.h"
#include "knn/op.h"

namespace gtsops::GTSOPS_LEVEL {
namespace {

template <class T, class Dims>
void distance_gradient(const DistanceGradient<T>& op, Dims dims, int threads) {
  const int64_t work = op.index.rows * op.index.width * dims;
  for_each_edge_task(op.clouds.batch, op.queries.batch, work, threads, [&](const EdgeTask& task) {
    const OwnedRows owns_point = task.own(task.cloud, op.grad_points);
    const OwnedRows owns_query = task.own(task.queries, op.grad_queries);
    task.for_each_edge(op.index, [&](int64_t query, int64_t edge, int64_t point) {
      const T weight = op.grad_sq_distance.data[edge];
      const auto add_pull = [&](T* __restrict gradient, const T* from, const T* to) {
        for (int axis = 0; axis < dims; ++axis) {
          gradient[axis] +=
              weight * distance_slope(std::is_same_v<Dims, Manhattan>, from[axis] - to[axis]);
        }
      };
      const T *p = op.clouds.points[point], *q = op.queries.points[query];
      if (owns_query(query)) add_pull(op.grad_queries[query], q, p);
      if (owns_point(point)) add_pull(op.grad_points[point], p, q);
    });
  });
}

}  // namespace
}  // namespace gtsops::GTSOPS_LEVEL

namespace gtsops {

template <class T, CpuLevel Level>
void run(const DistanceGradient<T>& op, Cpu<Level> cpu) {
  with_metric(op.clouds.dims(), op.manhattan,
              [&](auto dims) { GTSOPS_LEVEL::distance_gradient(op, dims, cpu.threads); });
}

GTSOPS_INSTANTIATE_CPU(DistanceGradient<float>);
GTSOPS_INSTANTIATE_CPU(DistanceGradient<double>);

}  // namespace gtsops
