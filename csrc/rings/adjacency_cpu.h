// Each vertex's neighbours on a mesh, numbered within the cloud.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "common/cpu/memory.h"
#include "common/cpu/parallel.h"
#include "common/cpu/vec.h"
#include "rings/op.h"

namespace gtsops::GTSOPS_LEVEL {

// Calls `worker(span, begin, end)` on runs of at most `most` rows of one cloud, padding included,
// with a worker from `make_worker()` a thread.
template <class MakeWorker>
void for_each_run_of_vertices(const Batch& batch, int threads, int32_t most, int64_t grain,
                              MakeWorker make_worker) {
  parallel_workers(threads, ceil_div(batch.rows, most), grain, [&] {
    return [&, worker = make_worker(), span = batch.span(0)](int64_t run) mutable {
      const int64_t last = std::min((run + 1) * most, batch.rows);
      for (int64_t row = run * most, end; row < last; row = end) {
        while (row >= span.start + span.capacity) span = batch.span(span.cloud + 1);
        end = std::min(last, span.start + span.capacity);
        worker(span, int32_t(row - span.start), int32_t(end - span.start));
      }
    };
  });
}

// One pass over the faces fills a vector for each vertex; the few lists that outgrow it then move.
class Adjacency {
 public:
  // Neighbours are read this many at a time. Most vertices have no more, so the loop over the runs
  // is predicted.
  static constexpr int kRun = 8;

  Adjacency(const Rings& op, int threads)
      : slots_(op.vertices.rows),
        sizes_(op.vertices.rows, 0),
        lists_(op.vertices.rows),
        long_lists_(op.vertices.packed ? 1 : op.vertices.clouds) {
    const int64_t groups = long_lists_.size();
    parallel_for(threads, groups, grain_for(kFacesWorthAThread, groups, op.faces.rows),
                 [&](int64_t group) { add_faces(op, group, op.faces.rows / groups); });
    for_each_run_of_vertices(op.vertices, threads, kVerticesWorthAThread, 1, [&] {
      return [&](const Span& span, int32_t begin, int32_t end) {
        for (int32_t vertex = begin; vertex < end; ++vertex) shorten(span.start + vertex, vertex);
      };
    });
  }

  // Neighbours may repeat, and include the vertex itself.
  template <class Function>
  GTSOPS_INLINE void for_each_neighbor(int64_t row, Function function) const {
    const int32_t* run = lists_[row];
    const int32_t* const end = run + sizes_[row];
    do {
    GTSOPS_UNROLL for (int i = 0; i < kRun; ++i) function(run[i]);
    } while ((run += kRun) < end);
  }

 private:
  static constexpr int kFacesWorthAThread = 4096;
  static constexpr int kVerticesWorthAThread = 1024;

  struct Overflow {
    int64_t row, place;
    int32_t neighbors[2];
  };

  // A group is one padded cloud's faces, or all of them if packed.
  void add_faces(const Rings& op, int64_t group, int64_t count) {
    const Batch& batch = op.vertices;
    Span span = batch.clouds ? batch.span(group) : Span{};
    Indices* const slots = slots_.data();
    int64_t* const sizes = sizes_.data();
    std::vector<Overflow> overflows;
    const int64_t* const last = op.faces[(group + 1) * count];
    for (const int64_t* corners = op.faces[group * count]; corners < last; corners += 3) {
      Face face = read_face(corners, span);
      if (__builtin_expect(face.kind != Face::kReal, false)) {
        if (face.kind == Face::kPadding) continue;
        if (batch.packed && batch.clouds) span = batch.span_of_row(corners[0]);
        if ((face = read_face(corners, span)).kind != Face::kReal) refuse(corners, span);
      }
      GTSOPS_UNROLL for (int corner = 0; corner < 3; ++corner) {
        const int64_t row = face.start + face.vertex[corner], place = sizes[row];
        const int32_t next = face.vertex[(corner + 1) % 3], previous = face.vertex[(corner + 2) % 3];
        sizes[row] = place + 2;
        if (__builtin_expect(place < kLanes, true)) {
          slots[row][int(place)] = next;
          slots[row][int(place) + 1] = previous;
        } else {
          overflows.push_back({row, place, {next, previous}});
        }
      }
    }
    move_long_lists(overflows, long_lists_[group]);
  }

  void move_long_lists(const std::vector<Overflow>& overflows, Buffer<int32_t>& storage) {
    const auto room_opened_by = [&](const Overflow& overflow) {
      return overflow.place == kLanes ? round_up(sizes_[overflow.row], kLanes) : 0;
    };
    int64_t room = 0;
    for (const Overflow& overflow : overflows) room += room_opened_by(overflow);
    storage = Buffer<int32_t>(room);
    int32_t* free = storage.data();
    for (const Overflow& overflow : overflows) {
      if (overflow.place == kLanes) slots_[overflow.row].store(lists_[overflow.row] = free);
      free += room_opened_by(overflow);
      std::copy_n(overflow.neighbors, 2, lists_[overflow.row] + overflow.place);
    }
  }

  // Most edges came from two faces. Drops the repeats within each vector of a list, and fills up
  // its runs with the vertex itself.
  GTSOPS_INLINE void shorten(int64_t row, int32_t vertex) {
    const int64_t size = sizes_[row];
    int32_t* const list = size > kLanes ? lists_[row] : &slots_[row][0];
    int64_t kept = 0, first = 0;
    do {
      const Indices some = Indices::load(list + first);
      Mask fresh = first_lanes(size - first);
      GTSOPS_UNROLL for (int lane = 0; lane < kLanes - 1; ++lane) {
        fresh &= ~((some == list[first + lane]) & ~first_lanes(lane + 1));
      }
      some.compressed(fresh, vertex).store(list + kept);
      kept += round_up(count_lanes(fresh), kRun);
    } while ((first += kLanes) < size);
    lists_[row] = list;
    sizes_[row] = kept;
  }

  [[noreturn]] static void refuse(const int64_t* corners, Span span) {
    using std::to_string;
    throw std::out_of_range(kBadFace + ("; got (" + to_string(corners[0])) + ", " +
                            to_string(corners[1]) + ", " + to_string(corners[2]) +
                            ") where the vertices are [" + to_string(span.base) + ", " +
                            to_string(span.base + span.size) + ")");
  }

  Buffer<Indices> slots_;
  std::vector<int64_t> sizes_;
  Buffer<int32_t*> lists_;
  std::vector<Buffer<int32_t>> long_lists_;
};

}  // namespace gtsops::GTSOPS_LEVEL
