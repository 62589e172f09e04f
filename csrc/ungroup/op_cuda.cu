#include "common/cuda/edges.cuh"
#include "ungroup/op.h"

namespace gtsops::cuda {
namespace {

template <class T>
GTSOPS_KERNEL ungroup_kernel(const Ungroup<T> op, const Teams teams, const IncomingEdges edges) {
  if (warp_item() >= op.clouds.rows) return;
  edges.sum(warp_item(), teams, op.out,
            [&](int64_t slot, int64_t channel) { return op.grouped[slot][channel]; });
}

}  // namespace
}  // namespace gtsops::cuda

namespace gtsops {

template <class T>
void run(const Ungroup<T>& op, const Cuda& device) {
  using namespace cuda;
  const IncomingEdges edges = incoming_edges(device, op.clouds, op.queries, op.index);
  launch(device, warp_for_each(op.clouds.rows), ungroup_kernel<T>, op, Teams(op.out.width), edges);
}

GTSOPS_INSTANTIATE_CUDA(Ungroup<float>);
GTSOPS_INSTANTIATE_CUDA(Ungroup<double>);

}  // namespace gtsops
