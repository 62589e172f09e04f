// A thread a row, since its sum has one order. The row stays in the L1 cache between passes.
#include "common/cuda/launch.cuh"
#include "unit_rows/op.h"

namespace gtsops::cuda {
namespace {

template <class T>
GTSOPS_KERNEL unit_rows_kernel(const UnitRows<T> op) {
  if (thread_item() < op.rows.rows) op.write(thread_item());
}

}  // namespace
}  // namespace gtsops::cuda

namespace gtsops {

template <class T>
void run(const UnitRows<T>& op, const Cuda& device) {
  cuda::launch(device, cuda::thread_for_each(op.rows.rows), cuda::unit_rows_kernel<T>, op);
}

GTSOPS_INSTANTIATE_CUDA(UnitRows<float>);
GTSOPS_INSTANTIATE_CUDA(UnitRows<double>);

}  // namespace gtsops
