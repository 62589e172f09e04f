// A counting sort lists each vertex's neighbours. A warp then grows one vertex's rings in a sorted
// list, 32 candidates at a time. Lists are ordered by hash, so the order of the atomics is unseen.
#include "common/cuda/cub.cuh"
#include "common/cuda/warp.cuh"
#include "rings/op.h"

namespace gtsops::cuda {
namespace {

// Longer lists are built in their row of the output.
constexpr int kMostInSharedMemory = 256;

// A regular vertex lists 12 neighbours, each twice.
constexpr int kLanesPerVertex = 16;

struct Adjacency {
  unsigned long long* ends;  // For each row: first a count, then a cursor, and at last its end.
  int32_t* neighbors;
};

// Counts each vertex's neighbours while `neighbors` is null, and then lists them.
GTSOPS_KERNEL adjacency_kernel(const Rings op, const Adjacency adjacency) {
  const int64_t number = thread_item();
  if (number >= op.faces.rows) return;
  const Face face = read_face(op.faces[number], span_of_face(op.vertices, op.faces, number));
  assert(face.kind != Face::kInvalid && "gtsops: faces holds a vertex that is out of range");
  if (face.kind != Face::kReal) return;
#pragma unroll
  for (int corner = 0; corner < 3; ++corner) {
    const auto at = atomicAdd(adjacency.ends + face.start + face.vertex[corner], 2ull);
    if (!adjacency.neighbors) continue;
    adjacency.neighbors[at] = face.vertex[(corner + 1) % 3];
    adjacency.neighbors[at + 1] = face.vertex[(corner + 2) % 3];
  }
}

// Entries are a hash above a vertex. They go ring by ring, and ascend within each.
struct RingList {
  uint64_t* entries;
  int32_t room;
  int32_t previous = 0, current = 0, growing = 0, end = 0;  // Where the last three rings begin.

  // Adds the lanes' new vertices to the growing ring; the highest hashes fall off the end.
  GTSOPS_DEVICE void offer(bool wanted, uint64_t entry) {
    int32_t place = growing;
    // A neighbour of the current ring is in that ring, or in one beside it.
    for (int32_t i = previous; i < end; ++i) {
      wanted &= entries[i] != entry;
      place += i >= growing && entries[i] < entry;
    }
    wanted &= place < room;
    wanted &= lowest_lane(lanes_with_same(wanted ? int32_t(entry) : -1)) == lane_id();
    const unsigned offers = ballot(wanted);
    if (!offers) return;

    // From the back, so that nothing is overwritten before it has moved.
    int32_t back = end, offers_before;
    do {
      const int32_t from = back - 1 - lane_id();
      const uint64_t moved = from >= growing ? entries[from] : 0;
      int32_t to = from;
      offers_before = 0;
      for (unsigned rest = offers; rest; rest &= rest - 1) {
        const uint64_t offered = shuffle(entry, lowest_lane(rest));
        to += offered < moved;
        offers_before += offered < entry;
      }
      sync_warp();
      if (from >= growing && to < room) entries[to] = moved;
    } while ((back -= kWarpSize) > growing);
    if (wanted && place + offers_before < room) entries[place + offers_before] = entry;
    end = int32_t(lesser<int64_t>(int64_t{end} + __popc(offers), room));
    sync_warp();
  }
};

GTSOPS_KERNEL rings_kernel(const Rings op, const Adjacency adjacency) {
  const int64_t row = warp_item(), k = op.index.width;
  if (row >= op.vertices.rows) return;
  const Span span = op.vertices.span_of_row(row);
  const int32_t centre = int32_t(row - span.start);
  const RingHash<uint32_t> hash(*op.seed.data, centre);
  RingList list{k <= kMostInSharedMemory ? shared_memory<uint64_t>() + warp_id() * k
                                         : reinterpret_cast<uint64_t*>(op.index[row]),
                int32_t(lesser<int64_t>(k, span.size))};

  // Each `width` lanes share a vertex, or have none.
  const auto offer_neighbors = [&](bool has_vertex, int32_t vertex, int width) {
    const int64_t at = span.start + vertex;
    int64_t next = lane_id() % width + (has_vertex && at > 0 ? adjacency.ends[at - 1] : 0);
    for (const int64_t end = has_vertex ? adjacency.ends[at] : 0; ballot(next < end);
         next += width) {
      const uint32_t neighbor = next < end ? adjacency.neighbors[next] : centre;
      list.offer(neighbor != uint32_t(centre), uint64_t{hash.of(neighbor)} << 32 | neighbor);
    }
  };

  offer_neighbors(true, centre, kWarpSize);
  while (list.end < list.room && list.end > list.growing) {
    list.previous = list.current;
    list.current = list.growing;
    list.growing = list.end;
    for (int32_t first = list.current; first < list.growing; first += kWarpSize / kLanesPerVertex) {
      const int32_t mine = first + lane_id() / kLanesPerVertex;
      const bool has_vertex = mine < list.growing;
      offer_neighbors(has_vertex, has_vertex ? int32_t(list.entries[mine]) : 0, kLanesPerVertex);
    }
  }
  sync_warp();
  for (int64_t slot = lane_id(); slot < k; slot += kWarpSize) {
    op.index[row][slot] = slot < list.end ? span.base + int32_t(list.entries[slot]) : -1;
  }
}

}  // namespace
}  // namespace gtsops::cuda

namespace gtsops {

void run(const Rings& op, const Cuda& device) {
  using namespace cuda;
  assert_valid(device, op.vertices);
  const int64_t rows = op.vertices.rows, k = op.index.width;
  Adjacency adjacency{device.allocate<unsigned long long>(rows + 1), nullptr};
  check(cudaMemsetAsync(adjacency.ends, 0, (rows + 1) * sizeof(*adjacency.ends),
                        static_cast<cudaStream_t>(device.stream)));
  launch(device, thread_for_each(op.faces.rows), adjacency_kernel, op, adjacency);
  exclusive_sum_in_place(device, adjacency.ends, rows + 1);
  adjacency.neighbors = device.allocate<int32_t>(6 * op.faces.rows);
  launch(device, thread_for_each(op.faces.rows), adjacency_kernel, op, adjacency);
  const int shared_bytes = k <= kMostInSharedMemory ? int(k * sizeof(uint64_t)) : 0;
  launch(device, warp_for_each(rows, shared_bytes), rings_kernel, op, adjacency);
}

}  // namespace gtsops
