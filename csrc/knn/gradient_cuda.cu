// Both gradients are gathers. A warp takes a row, and each team in it an edge.
#include "common/cuda/edges.cuh"
#include "common/distance.h"
#include "knn/op.h"

namespace gtsops::cuda {
namespace {

// Along one axis, the gradient of an edge's point. That of its query is the opposite.
template <class T>
GTSOPS_DEVICE T pull(const DistanceGradient<T>& op, int64_t query, int64_t slot, int64_t point,
                     int64_t axis) {
  return op.grad_sq_distance.data[slot] *
         distance_slope(op.manhattan,
                        op.clouds.points[point][axis] - op.queries.points[query][axis]);
}

template <class T>
GTSOPS_KERNEL query_gradient_kernel(const DistanceGradient<T> op, const Teams teams) {
  const int64_t query = warp_item(), k = op.index.width;
  if (query >= op.queries.batch.rows) return;
  const Span cloud = op.clouds.batch.span(op.queries.batch.span_of_row(query).cloud);
  teams.sum_columns(op.grad_queries[query], op.clouds.dims(), [&](int64_t axis) {
    T sum = 0;
    for (int64_t slot = query * k + teams.mine(); slot < (query + 1) * k; slot += teams.count()) {
      const int64_t point = cloud.row_of(op.index.data[slot]);
      if (point >= 0) sum -= pull(op, query, slot, point, axis);
    }
    return sum;
  });
}

template <class T>
GTSOPS_KERNEL point_gradient_kernel(const DistanceGradient<T> op, const Teams teams,
                                    const IncomingEdges edges) {
  const int64_t point = warp_item();
  if (point >= op.clouds.batch.rows) return;
  edges.sum<1>(point, teams, op.grad_points, [&](int64_t query, int64_t slot, int64_t axis) {
    return Pack<T, 1>{pull(op, query, query * op.index.width + slot, point, axis)};
  });
}

}  // namespace
}  // namespace gtsops::cuda

namespace gtsops {

template <class T>
void run(const DistanceGradient<T>& op, const Cuda& device) {
  using namespace cuda;
  const IncomingEdges edges = incoming_edges(device, op.clouds.batch, op.queries.batch, op.index);
  const Teams teams(op.clouds.dims());
  launch(device, warp_for_each(op.queries.batch.rows), query_gradient_kernel<T>, op, teams);
  launch(device, warp_for_each(op.clouds.batch.rows), point_gradient_kernel<T>, op, teams, edges);
}

GTSOPS_INSTANTIATE_CUDA(DistanceGradient<float>);
GTSOPS_INSTANTIATE_CUDA(DistanceGradient<double>);

}  // namespace gtsops
