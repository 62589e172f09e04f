// A thread a patch. Each pass reads the neighbours again, from the L1 cache, so k has no limit.
#include "common/cuda/warp.cuh"
#include "geometry/op.h"

namespace gtsops::cuda {
namespace {

constexpr int kCentroidThreads = 1024;

template <class T, class Work>
struct ThreadRow {
  using Real = double;
  using Input = T;

  const OnPatches<T, Work>& op;
  int64_t row;
  Span span;
  Vector3<double> centre;
  unsigned real;

  GTSOPS_INLINE ThreadRow(const OnPatches<T, Work>& op, int64_t row)
      : op(op),
        row(row),
        span(op.clouds.batch.span_of_row(row)),
        centre(point(row)),
        real(row - span.start < span.size && all_finite(centre.x, 3)) {
    for (int64_t slot = 0; slot < slots(); ++slot) {
      assert(member_row(0, slot) >= 0 && "gtsops: index holds a point that is not in its cloud");
    }
  }

  GTSOPS_INLINE Vector3<double> point(int64_t at) const {
    return Vector3<double>::of([&](int axis) { return double(op.clouds.points[at][axis]); });
  }

  GTSOPS_INLINE int64_t slots() const { return op.index.width; }
  GTSOPS_INLINE int64_t member_row(int, int64_t slot) const {
    return op.member_row(span, row, slot);
  }

  GTSOPS_INLINE Member<double> member(int64_t slot) const {
    const int64_t other = member_row(0, slot);
    const Vector3<double> offset = point(other) - centre;
    const bool present = real && op.index[row][slot] >= 0 && all_finite(offset.x, 3);
    return {select(present, offset, offset.zero()), present, present && other != row};
  }

  template <class Function>
  GTSOPS_INLINE void for_each_row(Function function) const {
    function(0, row);
  }

  GTSOPS_INLINE double read(const View<const T>& view, int column) const {
    return view[row][column];
  }
};

template <class T, class Work>
GTSOPS_KERNEL patch_kernel(const OnPatches<T, Work> op) {
  if (thread_item() >= op.clouds.batch.rows) return;
  const ThreadRow<T, Work> row(op, thread_item());
  op.work(Patch<ThreadRow<T, Work>>(row));
}

struct BlockTotal {
  GTSOPS_DEVICE double operator()(double value) const {
    double* const of_warps = shared_memory<double>();
    value = warp_sum(value);
    __syncthreads();
    if (lane_id() == 0) of_warps[warp_id()] = value;
    __syncthreads();
    return warp_sum(lane_id() < int(blockDim.x) / kWarpSize ? of_warps[lane_id()] : 0);
  }
};

template <class T>
__global__ void __launch_bounds__(kCentroidThreads, 1) centroid_kernel(const Centroids<T> op) {
  const Vector3<double> mean =
      op.of(op.clouds.batch.span(blockIdx.x), threadIdx.x, blockDim.x, BlockTotal{});
  if (threadIdx.x > 0) return;
  for (int axis = 0; axis < 3; ++axis) op.out[blockIdx.x][axis] = mean[axis];
}

}  // namespace
}  // namespace gtsops::cuda

namespace gtsops {

template <class T, class Work>
void run(const OnPatches<T, Work>& op, const Cuda& device) {
  using namespace cuda;
  assert_valid(device, op.clouds.batch);
  launch(device, thread_for_each(op.clouds.batch.rows), patch_kernel<T, Work>, op);
}

template <class T>
void run(const Centroids<T>& op, const Cuda& device) {
  using namespace cuda;
  const Batch& batch = op.clouds.batch;
  assert_valid(device, batch);
  const int threads =
      int(lesser<int64_t>(round_up(batch.longest / 4 + 1, kWarpSize), kCentroidThreads));
  launch(device, Grid{batch.clouds, threads, kWarpSize * sizeof(double)}, centroid_kernel<T>, op);
}

GTSOPS_FOR_EACH_GEOMETRY_OP(GTSOPS_INSTANTIATE_CUDA, float);
GTSOPS_FOR_EACH_GEOMETRY_OP(GTSOPS_INSTANTIATE_CUDA, double);

}  // namespace gtsops
