#include "common/cuda/cub.cuh"
#include "common/cuda/edges.cuh"

namespace gtsops::cuda {
namespace {

GTSOPS_KERNEL list_edges_kernel(const Batch clouds, const Batch queries, const View<const int64_t> index,
                       uint64_t* ends, int64_t* slots) {
  const int64_t slot = thread_item(), query = slot / index.width;
  if (query >= index.rows) return;
  const Span span = queries.span_of_row(query);
  const bool real = query - span.start < span.size;
  const int64_t point = real ? listed_row(clouds.span(span.cloud), index.data[slot]) : -1;
  ends[slot] = point < 0 ? clouds.rows : point;
  slots[slot] = slot;
}

}  // namespace

IncomingEdges incoming_edges(const Cuda& device, const Batch& clouds, const Batch& queries,
                             const View<const int64_t>& index) {
  assert_valid(device, clouds);
  assert_valid(device, queries);
  const int64_t count = index.rows * index.width;
  const PairSorter sorter(device, count, ceil_log2(clouds.rows + 2));
  launch(device, thread_for_each(count), list_edges_kernel, clouds, queries, index, sorter.keys,
         sorter.values);
  sorter.sort();
  return {sorter.sorted_keys, sorter.sorted_values, count};
}

}  // namespace gtsops::cuda
