#include <stdexcept>
#include <string>

#include "common/cuda/launch.cuh"

namespace gtsops {
namespace cuda {
namespace {

GTSOPS_KERNEL assert_valid_kernel(const Batch batch) {
  const int64_t cloud = thread_item();
  const bool lengths_fit_the_points = cloud >= batch.clouds || batch.valid(cloud);
  assert(lengths_fit_the_points && "gtsops: lengths or query_lengths is out of range");
}

}  // namespace

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::string message = std::string("gtsops: CUDA error: ") + cudaGetErrorString(status);
  if (status == cudaErrorInsufficientDriver) {
    message += ". Update the NVIDIA driver, or rebuild gtsops with an older CUDA toolkit";
  }
  if (status == cudaErrorNoKernelImageForDevice) {
    message += ". Rebuild gtsops with this GPU in TORCH_CUDA_ARCH_LIST";
  }
  cudaGetLastError();  // Or CUB would report it again from a later, sound call.
  throw std::runtime_error(message);
}

void assert_valid(const Cuda& device, const Batch& batch) {
  if (batch.bounds.data) launch(device, thread_for_each(batch.clouds), assert_valid_kernel, batch);
}

}  // namespace cuda

CudaDeviceGuard::CudaDeviceGuard(int device) : device_(device) {
  cuda::check(cudaGetDevice(&previous_));
  cuda::check(cudaSetDevice(device));
}

CudaDeviceGuard::~CudaDeviceGuard() {
  if (previous_ != device_) cudaSetDevice(previous_);
}

}  // namespace gtsops
