// A thread a channel, so a warp reads a neighbour's row in one piece. The backward pass gathers.
#include "common/cuda/edges.cuh"
#include "edge_conv/op.h"

namespace gtsops::cuda {
namespace {

template <class T, bool Moments>
GTSOPS_KERNEL extremes_kernel(const EdgeExtremes<T> op, const int64_t chunks) {
  const int64_t number = thread_item() / op.picked.width, channel = thread_item() % op.picked.width;
  if (number >= op.edges.centres.clouds * chunks) return;
  const Span chunk = op.chunk(number, chunks), cloud = op.edges.clouds.span(chunk.cloud);
  ChunkSums<T> sums;
  int64_t total = 0;
  for (int64_t centre = chunk.start; centre < chunk.start + chunk.size; ++centre) {
    const ListedRows rows(cloud, op.edges.index[centre]);
    total += op.template reduce<T, int32_t, Moments>(centre, channel, rows, total == 0, sums);
  }
  if (Moments) op.finish(number, channel, total, sums);
}

template <class T, int Width>
GTSOPS_KERNEL neighbor_gradient_kernel(const EdgeGradient<T> op, const Teams teams,
                                       const IncomingEdges incoming) {
  const int64_t row = warp_item();
  if (row >= op.edges.clouds.rows) return;
  const int64_t cloud = row / op.edges.clouds.longest;
  incoming.sum<Width>(row, teams, op.grad_u, [&](int64_t centre, int64_t slot, int64_t column) {
    const auto picked = packs<Width>(op.slots[centre])[column];
    Pack<T, Width> term = packs<Width>(op.grad_picked[centre])[column], v{};
    if (op.has_moments() && op.edges.v.rows) v = packs<Width>(op.edges.v[centre])[column];
#pragma unroll
    for (int c = 0; c < Width; ++c) {
      const int64_t channel = column * Width + c;
      if (picked.channel[c] != slot) term.channel[c] = 0;
      if (op.has_moments()) {
        term.channel[c] +=
            op.through_moments(cloud, channel, op.edges.u[row][channel] + v.channel[c]);
      }
    }
    return term;
  });
}

template <class T>
GTSOPS_KERNEL centre_gradient_kernel(const EdgeGradient<T> op) {
  const int64_t centre = warp_item();
  if (centre >= op.grad_v.rows) return;
  const int32_t count = count_listed(op.edges.index, centre);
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
  const auto launch_with = [&](auto width, const Teams& teams) {
    launch(device, warp_for_each(op.edges.clouds.rows),
           neighbor_gradient_kernel<T, decltype(width)::value>, op, teams, incoming);
  };
  with_packs(launch_with, op.grad_u, op.slots, op.grad_picked, op.edges.v);
  launch(device, warp_for_each(op.grad_v.rows), centre_gradient_kernel<T>, op);
}

GTSOPS_INSTANTIATE_CUDA(EdgeExtremes<float>);
GTSOPS_INSTANTIATE_CUDA(EdgeExtremes<double>);
GTSOPS_INSTANTIATE_CUDA(EdgeGradient<float>);
GTSOPS_INSTANTIATE_CUDA(EdgeGradient<double>);

}  // namespace gtsops
