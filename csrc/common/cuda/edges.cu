#include "common/cuda/cub.cuh"
#include "common/cuda/edges.cuh"

namespace gtsops::cuda {
namespace {

GTSOPS_KERNEL list_edges_kernel(const Batch clouds, const Batch queries,
                                const View<const int64_t> index, int slot_bits, uint64_t* ends,
                                int64_t* places) {
  const int64_t edge = thread_item(), query = edge / index.width, slot = edge % index.width;
  if (query >= index.rows) return;
  const int64_t point = ListedRows(clouds, queries, index, query)[slot];
  ends[edge] = point < 0 ? clouds.rows : point;
  places[edge] = query << slot_bits | slot;
}

}  // namespace

IncomingEdges incoming_edges(const Cuda& device, const Batch& clouds, const Batch& queries,
                             const View<const int64_t>& index) {
  assert_valid(device, clouds);
  assert_valid(device, queries);
  const int64_t count = index.rows * index.width;
  const int slot_bits = ceil_log2(index.width);
  const PairSorter sorter(device, count, ceil_log2(clouds.rows + 2));
  launch(device, thread_for_each(count), list_edges_kernel, clouds, queries, index, slot_bits,
         sorter.keys, sorter.values);
  sorter.sort();
  return {sorter.sorted_keys, sorter.sorted_values, count, slot_bits};
}

}  // namespace gtsops::cuda
