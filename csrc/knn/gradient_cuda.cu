// Edges are sorted by the point that they end at, so both gradients are gathers: repeatable, with
// no atomics. A warp takes a row, and each team in it an edge.
#include "common/cuda/cub.cuh"
#include "common/cuda/warp.cuh"
#include "knn/op.h"

namespace gtsops::cuda {
namespace {

struct Edge {
  int64_t number;  // Or -1 past the last of the row.
  int64_t other_row;
};

// Sums the pull on one row from `edge_at(0)`, `edge_at(1)` and so on.
template <class T, class EdgeAt>
GTSOPS_DEVICE void sum_pulls(const DistanceGradient<T>& op, const Teams& teams, const T* point,
                             const View<const T>& others, T* gradient, EdgeAt edge_at) {
  for (int first = 0; first < op.clouds.dims(); first += teams.width()) {
    const int axis = first + teams.member();
    T sum = 0;
    for (int64_t i = teams.mine(); axis < op.clouds.dims(); i += teams.count()) {
      const Edge edge = edge_at(i);
      if (edge.number < 0) break;
      sum +=
          2 * op.grad_sq_distance.data[edge.number] * (point[axis] - others[edge.other_row][axis]);
    }
    sum = teams.sum(sum);
    if (teams.mine() == 0 && axis < op.clouds.dims()) gradient[axis] = sum;
  }
}

// Also lists each edge's point, for sorting; padding gets one past the last.
template <class T>
GTSOPS_KERNEL query_gradient_kernel(const DistanceGradient<T> op, const Teams teams, uint64_t* ends,
                           int64_t* edges) {
  const int64_t row = warp_item(), k = op.index.width;
  if (row >= op.queries.batch.rows) return;
  const Span span = op.clouds.batch.span(op.queries.batch.span_of_row(row).cloud);
  const auto edge_at = [&](int64_t slot) {
    if (slot >= k || op.index[row][slot] < 0) return Edge{-1, op.clouds.batch.rows};
    const int64_t local = op.index[row][slot] - span.base;
    assert(local >= 0 && local < span.size && "gtsops: a neighbour is not in its cloud");
    return Edge{row * k + slot, span.start + local};
  };
  for (int64_t slot = lane_id(); slot < k; slot += kWarpSize) {
    ends[row * k + slot] = edge_at(slot).other_row;
    edges[row * k + slot] = row * k + slot;
  }
  sum_pulls(op, teams, op.queries.points[row], op.clouds.points, op.grad_queries[row], edge_at);
}

template <class T>
GTSOPS_KERNEL point_gradient_kernel(const DistanceGradient<T> op, const Teams teams, const uint64_t* ends,
                           const int64_t* edges) {
  const int64_t row = warp_item(), count = op.index.rows * op.index.width;
  if (row >= op.clouds.batch.rows) return;
  int64_t first = 0;
  for (int64_t last = count; first < last;) {
    const int64_t middle = (first + last) / 2;
    ends[middle] < uint64_t(row) ? first = middle + 1 : last = middle;
  }
  sum_pulls(op, teams, op.clouds.points[row], op.queries.points, op.grad_points[row],
            [&](int64_t i) {
              if (first + i >= count || ends[first + i] != uint64_t(row)) return Edge{-1, 0};
              return Edge{edges[first + i], edges[first + i] / op.index.width};
            });
}

}  // namespace
}  // namespace gtsops::cuda

namespace gtsops {

template <class T>
void run(const DistanceGradient<T>& op, const Cuda& device) {
  using namespace cuda;
  assert_valid(device, op.clouds.batch);
  assert_valid(device, op.queries.batch);
  const Teams teams(op.clouds.dims());
  const PairSorter sorter(device, op.index.rows * op.index.width,
                          ceil_log2(op.clouds.batch.rows + 2));
  launch(device, warp_for_each(op.queries.batch.rows), query_gradient_kernel<T>, op, teams,
         sorter.keys, sorter.values);
  sorter.sort();
  launch(device, warp_for_each(op.clouds.batch.rows), point_gradient_kernel<T>, op, teams,
         sorter.sorted_keys, sorter.sorted_values);
}

GTSOPS_INSTANTIATE_CUDA(DistanceGradient<float>);
GTSOPS_INSTANTIATE_CUDA(DistanceGradient<double>);

}  // namespace gtsops
