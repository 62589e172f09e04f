// A thread a row, since rows are short.
#include "common/cuda/launch.cuh"
#include "interpolate/op.h"

namespace gtsops::cuda {
namespace {

template <class Op>
GTSOPS_KERNEL inverse_distance_kernel(const Op op) {
  if (thread_item() < op.out.rows) op(thread_item());
}

template <class Op>
void for_each_row(const Op& op, const Cuda& device) {
  launch(device, thread_for_each(op.out.rows), inverse_distance_kernel<Op>, op);
}

}  // namespace
}  // namespace gtsops::cuda

namespace gtsops {

template <class T>
void run(const InverseDistance<T>& op, const Cuda& device) {
  cuda::for_each_row(op, device);
}

template <class T>
void run(const InverseDistanceGradient<T>& op, const Cuda& device) {
  cuda::for_each_row(op, device);
}

GTSOPS_INSTANTIATE_CUDA(InverseDistance<float>);
GTSOPS_INSTANTIATE_CUDA(InverseDistance<double>);
GTSOPS_INSTANTIATE_CUDA(InverseDistanceGradient<float>);
GTSOPS_INSTANTIATE_CUDA(InverseDistanceGradient<double>);

}  // namespace gtsops
