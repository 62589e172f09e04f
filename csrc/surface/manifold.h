// An oriented triangle mesh that grows along its boundary.
#pragma once

#include "surface/delaunay.h"

namespace gtsops::surface {

// Around each vertex, the faces must form one fan or one closed disc. So at most one boundary edge
// leaves a vertex, and the edge is known by that vertex.
class Manifold {
 public:
  enum State : uint8_t { kUnused, kBoundary, kFinished };

  explicit Manifold(int32_t vertices) : vertices_(vertices) {}

  const std::vector<Triangle>& faces() const { return faces_; }
  State state(int32_t vertex) const { return vertices_[vertex].state; }
  int32_t next(int32_t vertex) const { return vertices_[vertex].next; }
  int32_t previous(int32_t vertex) const { return vertices_[vertex].previous; }

  // Of two boundary vertices that no boundary edge joins. It takes the time of the lesser valence.
  bool joined(int32_t a, int32_t b) const {
    for (Corner at_a = vertices_[a].corner, at_b = vertices_[b].corner;
         at_a != kNoCorner && at_b != kNoCorner; at_a = earlier_[at_a], at_b = earlier_[at_b]) {
      if (follower(at_a) == b || follower(at_b) == a) return true;
    }
    return false;
  }

  // The caller then mends the boundary, with `link` and `finish`.
  void add(const Triangle& face) {
    for (const int32_t vertex : face) {
      earlier_.push_back(vertices_[vertex].corner);
      vertices_[vertex].corner = earlier_.size() - 1;
    }
    faces_.push_back(face);
  }

  void link(int32_t from, int32_t to) {
    vertices_[from].state = kBoundary;
    vertices_[from].next = to;
    vertices_[to].previous = from;
  }

  void finish(int32_t vertex) { vertices_[vertex].state = kFinished; }

  // Removes the faces from `first` on, which must share no vertex with the others.
  void truncate(size_t first) {
    for (size_t face = first; face < faces_.size(); ++face) {
      for (const int32_t vertex : faces_[face]) vertices_[vertex] = {};
    }
    faces_.resize(first);
    earlier_.resize(3 * first);
  }

 private:
  using Corner = uint32_t;  // A face's number times 3, plus a place in it.
  static constexpr Corner kNoCorner = ~Corner{0};

  struct Vertex {
    int32_t next = -1, previous = -1;
    Corner corner = kNoCorner;  // The latest.
    State state = kUnused;
  };

  int32_t follower(Corner corner) const { return faces_[corner / 3][(corner + 1) % 3]; }

  std::vector<Vertex> vertices_;
  std::vector<Triangle> faces_;
  std::vector<Corner> earlier_;  // The previous corner at the same vertex.
};

}  // namespace gtsops::surface
