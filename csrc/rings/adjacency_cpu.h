// Each vertex's neighbours on a mesh, numbered within the cloud.
#pragma once

#include <algorithm>
#include <stdexcept>
#include <string>
#include <vector>

#include "common/cpu/memory.h"
#include "common/cpu/vec.h"
#include "rings/op.h"

namespace gtsops::GTSOPS_LEVEL {

// The faces of a padded batch come in a group for each cloud; those of a packed one in one group.
inline int64_t count_groups(const Batch& batch) { return batch.packed ? 1 : batch.clouds; }

// Of one group. Neighbours come in runs, filled up with the vertex itself, and most vertices have
// one run. A run that ends in a negative number goes on in the run that `linked` gives for it.
class Adjacency {
 public:
  static constexpr int kRun = 8;
  using Run = std::array<int32_t, kRun>;

  Adjacency(const Rings& op, int64_t group) : slots_(op.vertices.longest) {
    std::vector<uint8_t> sizes(op.vertices.longest, 0);
    std::vector<Edge> overflow;
    add_faces(op, group, sizes.data(), overflow);
    pack_runs(op.vertices, sizes.data(), overflow);
    link(overflow);
  }

  // The first run of each vertex.
  GTSOPS_INLINE const Run* runs(const Span& span) const { return runs() + span.base; }
  GTSOPS_INLINE const Run& linked(int32_t link) const { return further_[~link]; }

 private:
  using Edge = std::pair<int32_t, int32_t>;  // A row of the group, and a neighbour.

  // They overwrite the slots.
  GTSOPS_INLINE Run* runs() const { return reinterpret_cast<Run*>(slots_.data()); }

  // Fills a vector of slots for each vertex.
  void add_faces(const Rings& op, int64_t group, uint8_t* sizes, std::vector<Edge>& overflow) {
    const Batch& batch = op.vertices;
    const int64_t count = op.faces.rows / count_groups(batch);
    Indices* const slots = slots_.data();
    Span span = batch.clouds ? batch.span(group) : Span{};
    const int64_t* const last = op.faces[(group + 1) * count];
    for (const int64_t* corners = op.faces[group * count]; corners < last; corners += 3) {
      Face face = read_face(corners, span);
      if (__builtin_expect(face.kind != Face::kReal, false)) {
        if (face.kind == Face::kPadding) continue;
        if (batch.packed && batch.clouds) span = batch.span_of_row(corners[0]);
        if ((face = read_face(corners, span)).kind != Face::kReal) refuse(corners, span);
      }
      GTSOPS_UNROLL for (int corner = 0; corner < 3; ++corner) {
        const int64_t row = span.base + face.vertex[corner];
        const int32_t next = face.vertex[(corner + 1) % 3];
        const int32_t previous = face.vertex[(corner + 2) % 3];
        const int place = sizes[row];
        if (__builtin_expect(place < kLanes, true)) {
          sizes[row] = place + 2;
          slots[row][place] = next;
          slots[row][place + 1] = previous;
        } else {
          overflow.insert(overflow.end(), {{row, next}, {row, previous}});
        }
      }
    }
  }

  // Drops the repeats, since most edges came from two faces.
  void pack_runs(const Batch& batch, const uint8_t* sizes, std::vector<Edge>& overflow) {
    using Words = Vec<uint32_t>;
    const Words* const slots = reinterpret_cast<const Words*>(slots_.data());
    Run* const packed = runs();
    Words up_to[kLanes - 1];
    for (int lane = 0; lane < kLanes - 1; ++lane) {
      up_to[lane] = select(first_lanes(lane + 1), Words(1), Words(0));
    }
    for (int64_t cloud = 0; cloud < (batch.packed ? batch.clouds : 1); ++cloud) {
      const Span span = batch.span(cloud);
      for (int32_t vertex = 0; vertex < span.capacity; ++vertex) {
        const int32_t row = int32_t(span.start + vertex);
        Words unlike[2] = {1, 1};
        GTSOPS_UNROLL for (int lane = 0; lane < kLanes - 1; ++lane) {
          unlike[lane % 2] =
              lesser(unlike[lane % 2], (slots[row] ^ slots[row][lane]) | up_to[lane]);
        }
        const Mask fresh = first_lanes(sizes[row]) & (bit_cast<Indices>(unlike[0] & unlike[1]) > 0);
        const Indices distinct = bit_cast<Indices>(slots[row]).compressed(fresh, vertex);
        memcpy(&packed[row], &distinct, sizeof(Run));
        for (int lane = kRun; lane < count_lanes(fresh); ++lane) {
          overflow.emplace_back(row, distinct[lane]);
        }
      }
    }
  }

  // Each further run takes the last entry of the run before it, which makes room for the link.
  void link(std::vector<Edge>& overflow) {
    std::sort(overflow.begin(), overflow.end());
    overflow.erase(std::unique(overflow.begin(), overflow.end()), overflow.end());
    for (size_t next = 0; next < overflow.size();) {
      const int32_t row = overflow[next].first;
      Run run;
      run.fill(overflow[next].second);
      run.back() = std::exchange(runs()[row].back(), ~int32_t(further_.size()));
      for (int i = 0; i < kRun - 1 && next < overflow.size() && overflow[next].first == row; ++i) {
        run[i] = overflow[next++].second;
      }
      further_.push_back(run);
    }
  }

  [[noreturn]] static void refuse(const int64_t* corners, Span span) {
    using std::to_string;
    throw std::out_of_range(kBadFace + ("; got (" + to_string(corners[0])) + ", " +
                            to_string(corners[1]) + ", " + to_string(corners[2]) +
                            ") where the vertices are [" + to_string(span.base) + ", " +
                            to_string(span.base + span.size) + ")");
  }

  Buffer<Indices> slots_;
  std::vector<Run> further_;
};

}  // namespace gtsops::GTSOPS_LEVEL
