// A thread a channel, so a warp reads a neighbour's row in one piece. The backward pass gathers.
#include "common/cuda/edges.cuh"
#include "edge_conv/op.h"

namespace gtsops::cuda {
namespace {

struct RowsOfCentre {
  const Span& cloud;
  const int64_t* listed;

  GTSOPS_DEVICE int64_t operator[](int32_t slot) const { return listed_row(cloud, listed[slot]); }
};

template <class T, bool Moments>
GTSOPS_KERNEL extremes_kernel(const EdgeExtremes<T> op, const int64_t chunks) {
  const int64_t number = thread_item() / op.picked.width, channel = thread_item() % op.picked.width;
  if (number >= op.edges.centres.clouds * chunks) return;
  const Span chunk = op.chunk(number, chunks), cloud = op.edges.clouds.span(chunk.cloud);
  ChunkSums<T> sums;
  int64_t total = 0;
  for (int64_t centre = chunk.start; centre < chunk.start + chunk.size; ++centre) {
    const RowsOfCentre rows{cloud, op.edges.index[centre]};
    total += op.template reduce<T, int32_t, Moments>(centre, channel, rows, total == 0, sums);
  }
  if (Moments) op.finish(number, channel, total, sums);
}

template <class T>
GTSOPS_KERNEL neighbor_gradient_kernel(const EdgeGradient<T> op, const Teams teams,
                              const IncomingEdges incoming) {
  const int64_t row = warp_item(), k = op.edges.index.width;
  if (row >= op.edges.clouds.rows) return;
  const int64_t cloud = row / op.edges.clouds.longest;
  incoming.sum(row, teams, op.grad_u, [&](int64_t edge, int64_t channel) {
    const int64_t centre = edge / k;
    T term = op.slots[centre][channel] == edge - centre * k ? op.grad_picked[centre][channel] : 0;
    if (op.has_moments()) {
      const T z = op.edges.u[row][channel] + op.edges.template centre_part<T>(centre, channel);
      term += op.through_moments(cloud, channel, z);
    }
    return term;
  });
}

template <class T>
GTSOPS_KERNEL centre_gradient_kernel(const EdgeGradient<T> op) {
  const int64_t centre = warp_item();
  if (centre >= op.grad_v.rows) return;
  int32_t count = 0;
  for (int64_t slot = lane_id(); slot < op.edges.index.width; slot += kWarpSize) {
    count += op.edges.index[centre][slot] >= 0;
  }
  count = warp_sum(count);
  for (int64_t channel = lane_id(); channel < op.grad_v.width; channel += kWarpSize) {
    op.template write_centre<T>(centre / op.edges.centres.longest, centre, channel, count);
  }
}

}  // namespace
}  // namespace gtsops::cuda

namespace gtsops {

template <class T>
void run(const EdgeExtremes<T>& op, const Cuda& device) {
  using namespace cuda;
  const Batch& centres = op.edges.centres;
  const int64_t chunks = op.has_moments() ? op.counts.rows / centres.clouds : centres.longest;
  launch(device, thread_for_each(centres.clouds * chunks * op.picked.width),
         op.has_moments() ? extremes_kernel<T, true> : extremes_kernel<T, false>, op, chunks);
}

template <class T>
void run(const EdgeGradient<T>& op, const Cuda& device) {
  using namespace cuda;
  const auto incoming = incoming_edges(device, op.edges.clouds, op.edges.centres, op.edges.index);
  launch(device, warp_for_each(op.edges.clouds.rows), neighbor_gradient_kernel<T>, op,
         Teams(op.grad_u.width), incoming);
  launch(device, warp_for_each(op.grad_v.rows), centre_gradient_kernel<T>, op);
}

GTSOPS_INSTANTIATE_CUDA(EdgeExtremes<float>);
GTSOPS_INSTANTIATE_CUDA(EdgeExtremes<double>);
GTSOPS_INSTANTIATE_CUDA(EdgeGradient<float>);
GTSOPS_INSTANTIATE_CUDA(EdgeGradient<double>);

}  // namespace gtsops
