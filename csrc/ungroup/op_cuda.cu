#include "common/cuda/edges.cuh"
#include "ungroup/op.h"

namespace gtsops::cuda {
namespace {

template <class T, int Width>
GTSOPS_KERNEL ungroup_kernel(const Ungroup<T> op, const Teams teams, const IncomingEdges edges) {
  if (warp_item() >= op.clouds.rows) return;
  edges.sum<Width>(warp_item(), teams, op.out, [&](int64_t query, int64_t slot, int64_t column) {
    return packs<Width>(op.grouped[query * op.index.width + slot])[column];
  });
}

}  // namespace
}  // namespace gtsops::cuda

namespace gtsops {

template <class T>
void run(const Ungroup<T>& op, const Cuda& device) {
  using namespace cuda;
  const IncomingEdges edges = incoming_edges(device, op.clouds, op.queries, op.index);
  const auto launch_with = [&](auto width, const Teams& teams) {
    launch(device, warp_for_each(op.clouds.rows), ungroup_kernel<T, decltype(width)::value>, op,
           teams, edges);
  };
  with_packs(launch_with, op.out, op.grouped);
}

GTSOPS_INSTANTIATE_CUDA(Ungroup<float>);
GTSOPS_INSTANTIATE_CUDA(Ungroup<double>);

}  // namespace gtsops
