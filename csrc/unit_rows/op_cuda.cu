// A warp a row, so that loads coalesce. The sum has one order, so every lane adds all its terms.
#include "common/cuda/warp.cuh"
#include "unit_rows/op.h"

namespace gtsops::cuda {
namespace {

template <class T>
GTSOPS_KERNEL unit_rows_kernel(const UnitRows<T> op) {
  if (warp_item() >= op.rows.rows) return;
  op.write(
      warp_item(), lane_id(), kWarpSize, [](T own) { return -warp_min(-own); },
      [] { sync_warp(); });
}

}  // namespace
}  // namespace gtsops::cuda

namespace gtsops {

template <class T>
void run(const UnitRows<T>& op, const Cuda& device) {
  cuda::launch(device, cuda::warp_for_each(op.rows.rows), cuda::unit_rows_kernel<T>, op);
}

GTSOPS_INSTANTIATE_CUDA(UnitRows<float>);
GTSOPS_INSTANTIATE_CUDA(UnitRows<double>);

}  // namespace gtsops
