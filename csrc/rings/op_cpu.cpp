#include <stdexcept>
#include <string>
#include <vector>

#include "common/cpu/memory.h"
#include "common/cpu/parallel.h"
#include "common/cpu/vec.h"
#include "rings/op.h"

namespace gtsops::GTSOPS_LEVEL {
namespace {

constexpr int kVerticesPerTask = 128;
constexpr int kFacesWorthAThread = 4096;
constexpr int kMostRankedByCounting = 128;

// Neighbours are read this many at a time. Most vertices have fewer, so the loop over them runs
// once, and is predicted.
constexpr int kRun = 8;

// Each vertex's neighbours, numbered within the cloud, padded to whole runs with the vertex itself.
class Adjacency {
 public:
  Adjacency(const Rings& op, int threads) : ranges_(op.vertices.rows, Range{0, 0}) {
    for_each_face(op, threads, [&](const Face& face) {
      for (const int32_t vertex : face.vertex) ranges_[face.start + vertex].end += 2;
    });
    int64_t total = 0;
    for (Range& range : ranges_) {
      const int64_t room = round_up(range.end, kRun);
      range = {total, total};
      total += room;
    }
    neighbors_ = Buffer<int32_t>(total + kRun);
    for_each_face(op, threads, [&](const Face& face) {
    GTSOPS_UNROLL for (int corner = 0; corner < 3; ++corner) {
        int64_t& end = ranges_[face.start + face.vertex[corner]].end;
        neighbors_[end] = face.vertex[(corner + 1) % 3];
        neighbors_[end + 1] = face.vertex[(corner + 2) % 3];
        end += 2;
      }
    });
  }

  // Most edges came from two faces. `seen` must hold no `stamp` yet.
  GTSOPS_INLINE void drop_repeats(int64_t row, int32_t vertex, uint32_t* seen, uint32_t stamp) {
    Range& range = ranges_[row];
    int32_t* const list = &neighbors_[range.begin];
    const int64_t listed = range.end - range.begin;
    int64_t kept = 0;
    for (int64_t i = 0; i < listed; ++i) {
      const int32_t neighbor = list[i];
      list[kept] = neighbor;
      kept += seen[neighbor] != stamp;
      seen[neighbor] = stamp;
    }
    for (; kept % kRun; ++kept) list[kept] = vertex;
    range.end = range.begin + kept;
  }

  template <class Function>
  GTSOPS_INLINE void for_each_neighbor(int64_t row, Function function) const {
    const int32_t* const end = &neighbors_[ranges_[row].end];
    for (const int32_t* run = &neighbors_[ranges_[row].begin]; run < end; run += kRun) {
      GTSOPS_UNROLL for (int i = 0; i < kRun; ++i) function(run[i]);
    }
  }

 private:
  struct Range {
    int64_t begin, end;
  };

  template <class Function>
  static void for_each_face(const Rings& op, int threads, Function function) {
    const Batch& batch = op.vertices;
    const int64_t lists = batch.packed ? 1 : batch.clouds;
    parallel_for(threads, lists, grain_for(kFacesWorthAThread, lists, op.faces.rows), [&](int64_t list) {
      Span span = batch.clouds ? batch.span(list) : Span{};
      const int64_t count = op.faces.rows / lists;
      for (int64_t number = 0; number < count; ++number) {
        const int64_t* corners = op.faces[list * count + number];
        Face face = read_face(corners, span);
        if (face.kind == Face::kInvalid && batch.packed && batch.clouds) {
          span = batch.span_of_row(corners[0]);
          face = read_face(corners, span);
        }
        if (face.kind == Face::kInvalid) refuse(corners, span);
        if (face.kind == Face::kReal) function(face);
      }
    });
  }

  [[noreturn]] static void refuse(const int64_t* corners, const Span& span) {
    using std::to_string;
    throw std::out_of_range(kBadFace + ("; got (" + to_string(corners[0])) + ", " +
                            to_string(corners[1]) + ", " + to_string(corners[2]) +
                            ") where the vertices are [" + to_string(span.base) + ", " +
                            to_string(span.base + span.size) + ")");
  }

  std::vector<Range> ranges_;
  Buffer<int32_t> neighbors_;
};

// Marks vertices as seen, and forgets them all in one step.
class Marks {
 public:
  explicit Marks(int64_t vertices) : stamps_(vertices, 0) {}

  uint32_t* stamps() { return stamps_.data(); }
  GTSOPS_INLINE uint32_t fresh_stamp() {
    if (++stamp_ == 0) {
      std::fill(stamps_.begin(), stamps_.end(), 0);
      stamp_ = 1;
    }
    return stamp_;
  }

 private:
  std::vector<uint32_t> stamps_;
  uint32_t stamp_ = 0;
};

// A breadth-first search from one vertex after another.
class RingSearch {
 public:
  RingSearch(const Rings& op, const Adjacency& adjacency)
      : op_(op),
        adjacency_(adjacency),
        marks_(op.vertices.longest),
        queue_(op.vertices.longest + kLanes + 1) {}

  // Returns the number of slots filled.
  GTSOPS_INLINE int64_t fill(const Span& span, int32_t vertex, int64_t* row) {
    const int64_t k = op_.index.width;
    const uint32_t salt = ring_salt(*op_.seed.data, vertex), stamp = marks_.fresh_stamp();
    uint32_t* const seen = marks_.stamps();
    int32_t *next = queue_.data(), *end = next;
    *end++ = vertex;
    seen[vertex] = stamp;
    int64_t filled = 0;
    while (filled < k && next < end) {
      for (const int32_t* const ring_end = end; next < ring_end; ++next) {
        adjacency_.for_each_neighbor(span.start + *next, [&](int32_t neighbor) {
          *end = neighbor;
          end += seen[neighbor] != stamp;
          seen[neighbor] = stamp;
        });
      }
      const int32_t size = int32_t(end - next), taken = int32_t(std::min<int64_t>(size, k - filled));
      const int32_t* const sorted = sort_by_hash(next, size, taken, salt);
      for (int32_t i = 0; i < taken; ++i) row[filled + i] = span.base + sorted[i];
      filled += taken;
    }
    return filled;
  }

 private:
  // Only the first `wanted` need be in order.
  GTSOPS_INLINE const int32_t* sort_by_hash(int32_t* ring, int32_t size, int32_t wanted,
                                            uint32_t salt) {
    if (size > kMostRankedByCounting) {
      std::partial_sort(ring, ring + wanted, ring + size, [&](uint32_t a, uint32_t b) {
        return ring_hash(salt, a) < ring_hash(salt, b);
      });
      return ring;
    }
    Indices hashes[kMostRankedByCounting / kLanes];
    for (int32_t i = 0; i < size; i += kLanes) {
      const auto hash = ring_hash(salt, Vec<uint32_t>::load(reinterpret_cast<uint32_t*>(ring + i)));
      hashes[i / kLanes] =
          select(first_lanes(size - i), bit_cast<Indices>(hash ^ 0x80000000u), kNoPoint);
    }
    for (int32_t i = 0; i < size; i += kLanes) {
      Indices ranks = rank_among(hashes[i / kLanes], &hashes[0][0], int(round_up(size, kRun)));
      ranks = select(first_lanes(size - i), ranks, kMostRankedByCounting);
      GTSOPS_UNROLL for (int lane = 0; lane < kLanes; ++lane) sorted_[ranks[lane]] = ring[i + lane];
    }
    return sorted_;
  }

  const Rings& op_;
  const Adjacency& adjacency_;
  Marks marks_;
  Buffer<int32_t> queue_;
  int32_t sorted_[kMostRankedByCounting + 1];  // The last takes the spare lanes.
};

// Calls `worker(span, vertex)` on every row, padding included.
template <class MakeWorker>
void for_each_vertex(const Batch& batch, int threads, int64_t grain, MakeWorker make_worker) {
  parallel_workers(threads, batch.rows, grain, [&] {
    return [&, worker = make_worker(), span = batch.span(0)](int64_t row) mutable {
      while (row >= span.start + span.capacity) span = batch.span(span.cloud + 1);
      worker(span, int32_t(row - span.start));
    };
  });
}

void rings(const Rings& op, int threads) {
  Adjacency adjacency(op, threads);
  for_each_vertex(op.vertices, threads, 4 * kVerticesPerTask, [&] {
    return [&, marks = Marks(op.vertices.longest)](const Span& span, int32_t vertex) mutable {
      adjacency.drop_repeats(span.start + vertex, vertex, marks.stamps(), marks.fresh_stamp());
    };
  });
  prefer_huge_pages(op.index);
  for_each_vertex(op.vertices, threads, kVerticesPerTask, [&] {
    return [&, search = RingSearch(op, adjacency)](const Span& span, int32_t vertex) mutable {
      int64_t* const row = op.index[span.start + vertex];
      std::fill(row + search.fill(span, vertex, row), row + op.index.width, -1);
    };
  });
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
