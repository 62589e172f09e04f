// A thread an item. Without groups, a warp's items are neighbouring channels, so loads coalesce.
#include "common/cuda/launch.cuh"
#include "moments/op.h"

namespace gtsops::cuda {
namespace {

template <class Work>
GTSOPS_KERNEL moments_kernel(const Work work) {
  if (thread_item() < work.items()) work.write(thread_item());
}

}  // namespace
}  // namespace gtsops::cuda

namespace gtsops {

template <class Work>
void run(const MomentItems<Work>& op, const Cuda& device) {
  cuda::launch(device, cuda::thread_for_each(op.work.items()), cuda::moments_kernel<Work>, op.work);
}

GTSOPS_INSTANTIATE_CUDA(MomentItems<PoolMoments<float>>);
GTSOPS_INSTANTIATE_CUDA(MomentItems<PoolMoments<double>>);
GTSOPS_INSTANTIATE_CUDA(MomentItems<NormAffine<float>>);
GTSOPS_INSTANTIATE_CUDA(MomentItems<NormAffine<double>>);
GTSOPS_INSTANTIATE_CUDA(MomentItems<NormGradient<float>>);
GTSOPS_INSTANTIATE_CUDA(MomentItems<NormGradient<double>>);

}  // namespace gtsops
