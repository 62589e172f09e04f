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
  const bool wide = has_wide_packs(op.out, op.grouped);
  launch(device, warp_for_each(op.clouds.rows),
         wide ? ungroup_kernel<T, kWide<T>> : ungroup_kernel<T, 1>, op,
         Teams(op.out.width / (wide ? kWide<T> : 1)), edges);
}

GTSOPS_INSTANTIATE_CUDA(Ungroup<float>);
GTSOPS_INSTANTIATE_CUDA(Ungroup<double>);

}  // namespace gtsops
