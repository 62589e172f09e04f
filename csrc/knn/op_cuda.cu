// A warp a query.
#include "index/nearest_cuda.cuh"
#include "knn/op.h"
#include "screen/screen_cuda.cuh"

namespace gtsops::cuda {
namespace {

template <class T>
struct AllBut {
  uint32_t index;

  GTSOPS_DEVICE bool accepts(const Strided<T>&, Key<T> key) const { return key.index != index; }
  GTSOPS_DEVICE bool rejects_all(const Box<T>&) const { return false; }
};

// `Source` is a Forest or Shortlists.
template <class T, class Dims, int Registers, class Source>
GTSOPS_KERNEL knn_kernel(const Knn<T> op, const Source source, const Dims dims) {
  constexpr bool kScreened = std::is_same_v<Source, Shortlists<T>>;
  int64_t row = warp_item();
  if (row >= op.queries.batch.rows) return;
  const Span own = op.queries.batch.span_of_row(row);
  const Span span = op.clouds.batch.span(own.cloud);
  if constexpr (!kScreened) row = op.self_query ? source.row_in_order(own, row) : row;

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
      if constexpr (kScreened) {
        source.visit(span, row, op.queries.points[row], [&](bool real, Key<T> key) {
          nearest.offer(real && key.index != filter.index, key);
        });
      } else {
        traverse(source, span, nearest);
      }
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

template <class T, class Source, class Dims>
void knn(const Knn<T>& op, const Source& source, Dims dims, const Cuda& device,
         int shared_bytes = 0) {
  const int64_t others = op.out.k() - (op.self_query && op.include_self);
  const auto kernel = others <= kWarpSize       ? knn_kernel<T, Dims, 1, Source>
                      : others <= 2 * kWarpSize ? knn_kernel<T, Dims, 2, Source>
                                                : knn_kernel<T, Dims, 4, Source>;
  launch(device, warp_for_each(op.queries.batch.rows, shared_bytes), kernel, op, source, dims);
}

}  // namespace
}  // namespace gtsops::cuda

namespace gtsops {

template <class T>
void run(const Knn<T>& op, const Cuda& device) {
  if (op.out.k() == 0) return;
  if (!op.self_query) cuda::assert_valid(device, op.queries.batch);
  if (op.is_screened()) {
    const auto lists = cuda::screen(device, op.clouds, op.queries, op.self_query, op.ranks());
    return cuda::knn(op, lists, op.clouds.dims(), device, lists.kSharedBytes);
  }
  const cuda::Forest<T> forest = cuda::build_forest(device, op.clouds);
  with_metric(op.clouds.dims(), op.manhattan,
              [&](auto dims) { cuda::knn(op, forest, dims, device); });
}

GTSOPS_INSTANTIATE_CUDA(Knn<float>);
GTSOPS_INSTANTIATE_CUDA(Knn<double>);

}  // namespace gtsops
