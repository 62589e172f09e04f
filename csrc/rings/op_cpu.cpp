// A breadth-first search from each vertex, and then a sort of each ring. A run of vertices does one
// step at a time, so that the processor can overlap their work.
#include "rings/adjacency_cpu.h"

namespace gtsops::GTSOPS_LEVEL {
namespace {

constexpr int kVerticesAtOnce = 32;
constexpr int kRunsPerTask = 4;
constexpr int kMostRankedByCounting = 128;

class RingSearch {
 public:
  RingSearch(const Rings& op, const Adjacency& adjacency)
      : op_(op),
        adjacency_(adjacency),
        seen_(op.vertices.longest, 0),
        queue_(kQueuedBeforeSorting + op.vertices.longest + 2 * kLanes),
        rings_(kQueuedBeforeSorting + std::min(op.index.width, op.vertices.longest)) {}

  void operator()(const Span& span, int32_t begin, int32_t end) {
    while (begin < end) {
      queued_ = 0;
      rings_end_ = rings_.data();
      for (; begin < end && queued_ < kQueuedBeforeSorting; ++begin) search(span, begin);
      for (const Ring* ring = rings_.data(); ring < rings_end_; ++ring) write(*ring, span.base);
    }
  }

 private:
  static constexpr int kQueuedBeforeSorting = 1024;

  struct Ring {
    int32_t* vertices;
    int64_t* out;
    int32_t size, wanted;
    uint32_t salt;
  };

  // Each search has a higher stamp than any before, so nothing need be cleared between them.
  GTSOPS_INLINE uint32_t fresh_stamp() {
    if (++stamp_ == 0) {
      std::fill(seen_.begin(), seen_.end(), 0);
      stamp_ = 1;
    }
    return stamp_;
  }

  // Queues the vertex's rings, and pads what they will leave of its row.
  GTSOPS_INLINE void search(const Span& span, int32_t vertex) {
    const uint32_t salt = ring_salt(*op_.seed.data, vertex), stamp = fresh_stamp();
    const int64_t start = span.start;
    uint32_t* const seen = seen_.data();
    int32_t* const queue = queue_.data();
    int64_t next = queued_, end = next;
    Ring* ring = rings_end_;
    int64_t* out = op_.index[start + vertex];
    int64_t* const out_end = out + op_.index.width;
    queue[end++] = vertex;
    seen[vertex] = stamp;
    while (out < out_end) {
      for (const int64_t ring_end = end; next < ring_end; ++next) {
        adjacency_.for_each_neighbor(start + queue[next], [&](uint32_t neighbor) {
          queue[end] = neighbor;
          end += seen[neighbor] < stamp;
          seen[neighbor] = stamp;
        });
      }
      if (next == end) {
        std::fill(out, out_end, -1);
        break;
      }
      const int32_t wanted = int32_t(std::min(end - next, out_end - out));
      *ring++ = {queue + next, out, int32_t(end - next), wanted, salt};
      out += wanted;
    }
    queued_ = end;
    rings_end_ = ring;
  }

  static GTSOPS_INLINE void write(const Ring& ring, int64_t base) {
    const auto [vertices, out, size, wanted, salt] = ring;
    if (size <= kLanes / 2) return write_by_rank<kLanes / 2>(ring, base);
    if (size <= kLanes) return write_by_rank<kLanes>(ring, base);
    if (size <= kMostRankedByCounting) return write_by_rank<kMostRankedByCounting>(ring, base);
    std::partial_sort(vertices, vertices + wanted, vertices + size,
                      [&ring](uint32_t a, uint32_t b) {
                        return ring_hash(ring.salt, a) < ring_hash(ring.salt, b);
                      });
    for (int32_t i = 0; i < wanted; ++i) out[i] = base + vertices[i];
  }

  template <int Most>
  static GTSOPS_INLINE void write_by_rank(const Ring ring, int64_t base) {
    const int32_t padded = Most <= kLanes ? Most : int32_t(round_up(ring.size, 2));
    Indices hashes[ceil_div(Most, kLanes)];
    for (int32_t i = 0; i < padded; i += kLanes) {
      const auto vertices = bit_cast<Vec<uint32_t>>(Indices::load(ring.vertices + i));
      const auto as_signed = bit_cast<Indices>(ring_hash(ring.salt, vertices) ^ 0x80000000u);
      hashes[i / kLanes] = select(first_lanes(ring.size - i), as_signed, kNoPoint);
    }
    for (int32_t i = 0; i < padded; i += kLanes) {
      const Indices ranks = rank_among(hashes[i / kLanes], &hashes[0][0], padded);
      // Lanes that are not wanted repeat one that is, so that no store needs a branch.
      const Mask kept = (ranks < ring.wanted) & first_lanes(ring.size - i);
      if (!kept) continue;
      const int some = lowest_lane(kept);
      const Indices places = select(kept, ranks, ranks[some]);
      const Indices values =
          select(kept, Indices::load(ring.vertices + i), ring.vertices[i + some]);
    GTSOPS_UNROLL for (int lane = 0; lane < std::min(Most, kLanes); ++lane) {
        ring.out[places[lane]] = base + values[lane];
      }
    }
  }

  const Rings& op_;
  const Adjacency& adjacency_;
  std::vector<uint32_t> seen_;
  uint32_t stamp_ = 0;
  Buffer<int32_t> queue_;
  int64_t queued_;
  Buffer<Ring> rings_;
  Ring* rings_end_;
};

void rings(const Rings& op, int threads) {
  const Adjacency adjacency(op, threads);
  prefer_huge_pages(op.index);
  for_each_run_of_vertices(op.vertices, threads, kVerticesAtOnce, kRunsPerTask,
                           [&] { return RingSearch(op, adjacency); });
}

}  // namespace
}  // namespace gtsops::GTSOPS_LEVEL

namespace gtsops {

template <CpuLevel Level>
void run(const Rings& op, Cpu<Level> cpu) {
  GTSOPS_LEVEL::rings(op, cpu.threads);
}

GTSOPS_INSTANTIATE_CPU(Rings);

}  // namespace gtsops
