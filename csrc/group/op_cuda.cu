// A warp a row of the index, and a team a slot, so that reads and writes both coalesce.
#include "common/cuda/edges.cuh"
#include "group/op.h"

namespace gtsops::cuda {
namespace {

template <class T, int Width>
GTSOPS_KERNEL group_kernel(const Group<T> op, const Teams teams) {
  const int64_t query = warp_item(), k = op.index.width, columns = op.out.width / Width;
  if (query >= op.queries.rows) return;
  const ListedRows listed(op.features.batch, op.queries, op.index, query);
  for (int64_t slot = teams.mine(); slot < k; slot += teams.count()) {
    const int64_t row = listed[slot];
    for (int64_t column = teams.member(); column < columns; column += teams.width()) {
      Pack<T, Width> pack{};
      if (row >= 0) pack = packs<Width>(op.features.points[row])[column];
      packs<Width>(op.out[query * k + slot])[column] = pack;
    }
  }
}

}  // namespace
}  // namespace gtsops::cuda

namespace gtsops {

template <class T>
void run(const Group<T>& op, const Cuda& device) {
  using namespace cuda;
  assert_valid(device, op.features.batch);
  assert_valid(device, op.queries);
  const auto launch_with = [&](auto width, const Teams& teams) {
    launch(device, warp_for_each(op.queries.rows), group_kernel<T, decltype(width)::value>, op,
           teams);
  };
  with_packs(launch_with, op.features.points, op.out);
}

GTSOPS_INSTANTIATE_CUDA(Group<float>);
GTSOPS_INSTANTIATE_CUDA(Group<double>);

}  // namespace gtsops
