// A warp a row. The warp of a full row leaves at once, so the host need not know which those are.
#include "index/nearest_cuda.cuh"
#include "mesh_neighbors/op.h"

namespace gtsops::cuda {
namespace {

template <class T>
GTSOPS_KERNEL finite_faces_kernel(const FiniteFaces<T> op) {
  if (thread_item() < op.faces.rows) op.copy(thread_item());
}

template <class T>
struct Unused {
  uint32_t self;
  int64_t base;
  const int64_t* slots;
  int64_t held;

  GTSOPS_DEVICE bool accepts(const Strided<T>&, Key<T> key) const {
    bool unused = key.index != self;
    for (int64_t slot = 0; slot < held; ++slot) unused &= slots[slot] != base + key.index;
    return unused;
  }
  GTSOPS_DEVICE bool rejects_all(const Box<T>&) const { return false; }
};

template <class T, class Dims>
GTSOPS_KERNEL fill_nearest_kernel(const FillNearest<T> op, const Forest<T> forest,
                                  const Dims dims) {
  const int64_t row = warp_item();
  if (row >= op.clouds.batch.rows || op.is_full(row)) return;
  const Span span = op.clouds.batch.span_of_row(row);
  if (!takes_part(op.clouds, span, row, dims)) return;

  const Point<T, Dims> query(op.clouds.points[row]);
  const Unused<T> filter{uint32_t(row - span.start), span.base, op.index[row], op.first_gap(row)};
  Key<T> from = Key<T>::first();
  for (int64_t filled = filter.held; filled < op.index.width; filled += kWarpSize) {
    const int count = int(lesser<int64_t>(op.index.width - filled, kWarpSize));
    Nearest<T, Dims, 1, Unused<T>> nearest(query, dims, count, from, filter);
    traverse(forest, span, nearest);
    const Key<T> key = nearest.ranked[0];
    sync_warp();  // Every lane has read the row before any writes to it.
    if (lane_id() < count && key.exists()) {
      op.index[row][filled + lane_id()] = span.base + key.index;
    }
    if (!nearest.limit().exists()) break;
    from = nearest.limit().successor();
  }
}

}  // namespace
}  // namespace gtsops::cuda

namespace gtsops {

template <class T>
void run(const FiniteFaces<T>& op, const Cuda& device) {
  cuda::assert_valid(device, op.clouds.batch);
  cuda::launch(device, cuda::thread_for_each(op.faces.rows), cuda::finite_faces_kernel<T>, op);
}

template <class T>
void run(const FillNearest<T>& op, const Cuda& device) {
  if (op.index.width == 0) return;
  const cuda::Forest<T> forest = cuda::build_forest(device, op.clouds);
  with_dims(op.clouds.dims(), [&](auto dims) {
    cuda::launch(device, cuda::warp_for_each(op.clouds.batch.rows),
                 cuda::fill_nearest_kernel<T, decltype(dims)>, op, forest, dims);
  });
}

GTSOPS_INSTANTIATE_CUDA(FiniteFaces<float>);
GTSOPS_INSTANTIATE_CUDA(FiniteFaces<double>);
GTSOPS_INSTANTIATE_CUDA(FillNearest<float>);
GTSOPS_INSTANTIATE_CUDA(FillNearest<double>);

}  // namespace gtsops
