// A warp a query.
#include "index/nearest_cuda.cuh"
#include "knn/op.h"

namespace gtsops::cuda {
namespace {

template <class T>
struct AllBut {
  uint32_t index;

  GTSOPS_DEVICE bool accepts(const Strided<T>&, Key<T> key) const { return key.index != index; }
  GTSOPS_DEVICE bool rejects_all(const Box<T>&) const { return false; }
};

template <class T, class Dims, int Registers>
GTSOPS_KERNEL knn_kernel(const Knn<T> op, const Forest<T> forest, const Dims dims) {
  int64_t row = warp_item();
  if (row >= op.queries.batch.rows) return;
  const Span own = op.queries.batch.span_of_row(row);
  const Span span = op.clouds.batch.span(own.cloud);
  if (op.self_query) row = forest.row_in_order(own, row);

  const int lane = lane_id();
  int64_t filled = 0;
  if (takes_part(op.queries, own, row, dims)) {
    const Point<T, Dims> query(op.queries.points[row]);
    const AllBut<T> filter{uint32_t(op.self_query ? row - own.start : kNoPoint)};
    if (op.self_query && op.include_self) {
      if (lane == 0) op.out.set(row, 0, span.base + filter.index, 0);
      filled = 1;
    }
    for (Key<T> from = Key<T>::first(); filled < op.out.k();) {
      const int count = int(lesser<int64_t>(op.out.k() - filled, Registers * kWarpSize));
      Nearest<T, Dims, Registers, AllBut<T>> nearest(query, dims, count, from, filter, op.sq_reach);
      traverse(forest, span, nearest);
#pragma unroll
      for (int r = 0; r < Registers; ++r) {
        const Key<T> key = nearest.ranked[r];
        const int rank = r * kWarpSize + lane;
        if (rank >= count) continue;
        op.out.set(row, filled + rank, key.exists() ? span.base + key.index : -1,
                   key.sq_distance());
      }
      filled += count;
      if (!nearest.limit().exists()) break;
      from = nearest.limit().successor();
    }
  }
  op.out.pad(row, filled + lane, kWarpSize);
}

template <class T, class Dims>
void knn(const Knn<T>& op, const Forest<T>& forest, Dims dims, const Cuda& device) {
  const int64_t others = op.out.k() - (op.self_query && op.include_self);
  const auto kernel = others <= kWarpSize       ? knn_kernel<T, Dims, 1>
                      : others <= 2 * kWarpSize ? knn_kernel<T, Dims, 2>
                                                : knn_kernel<T, Dims, 4>;
  launch(device, warp_for_each(op.queries.batch.rows), kernel, op, forest, dims);
}

}  // namespace
}  // namespace gtsops::cuda

namespace gtsops {

template <class T>
void run(const Knn<T>& op, const Cuda& device) {
  if (op.out.k() == 0) return;
  if (!op.self_query) cuda::assert_valid(device, op.queries.batch);
  const cuda::Forest<T> forest = cuda::build_forest(device, op.clouds);
  with_dims(op.clouds.dims(), [&](auto dims) { cuda::knn(op, forest, dims, device); });
}

GTSOPS_INSTANTIATE_CUDA(Knn<float>);
GTSOPS_INSTANTIATE_CUDA(Knn<double>);

}  // namespace gtsops
