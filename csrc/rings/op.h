// Ring neighbourhoods on the graph of a triangle mesh.
#pragma once

#include "common/device.h"
#include "common/view.h"

namespace gtsops {

// Fills each vertex's row of `index` ring by ring, each ring in ascending order of `RingHash`, so
// that a ring cut short is a uniformly random subset. What the component cannot fill is -1.
struct Rings {
  View<const int64_t> faces;  // An equal number for each padded cloud, or all the packed clouds'.
  Batch vertices;
  View<const int64_t> seed;
  View<int64_t> index;
};

inline constexpr char kBadFace[] =
    "faces must hold three vertices of one cloud, or -1 three times for padding";

struct Face {
  enum { kReal, kPadding, kInvalid } kind;
  int64_t start;  // The first row of its cloud.
  int32_t vertex[3];
};

// The cloud that a face must lie in.
GTSOPS_INLINE Span span_of_face(const Batch& batch, View<const int64_t> faces, int64_t number) {
  if (batch.clouds == 0) return {};
  return batch.packed ? batch.span_of_row(faces[number][0])
                      : batch.span(number / (faces.rows / batch.clouds));
}

GTSOPS_INLINE Face read_face(const int64_t* corners, const Span& span) {
  Face face{Face::kReal, span.start, {}};
  for (int corner = 0; corner < 3; ++corner) {
    const uint64_t vertex = uint64_t(corners[corner]) - uint64_t(span.base);
    if (vertex >= uint64_t(span.size)) face.kind = Face::kInvalid;
    face.vertex[corner] = int32_t(vertex);
  }
  if ((corners[0] & corners[1] & corners[2]) == -1) face.kind = Face::kPadding;
  return face;
}

// A bijection of 32-bit words (the finaliser of MurmurHash3), so that no two candidates tie.
template <class Words>
GTSOPS_INLINE Words scramble(Words x) {
  x = (x ^ (x >> 16u)) * 0x85ebca6bu;
  x = (x ^ (x >> 13u)) * 0xc2b2ae35u;
  return x ^ (x >> 16u);
}

template <class Words>
GTSOPS_INLINE Words unscramble(Words x) {
  x = (x ^ (x >> 16u)) * 0x7ed1b41du;
  x = (x ^ (x >> 13u) ^ (x >> 26u)) * 0xa5cb9243u;
  return x ^ (x >> 16u);
}

// A centre's random order of the vertices, in which it is itself the last. Vertices are numbered
// within their cloud, so that batching does not change the draw.
template <class Words>
class RingHash {
 public:
  static constexpr uint32_t kOfCentre = ~0u;

  GTSOPS_INLINE RingHash(int64_t seed, Words centre) {
    const uint32_t mixed = scramble(scramble(uint32_t(seed) ^ 0x9e3779b9u) ^ uint32_t(seed >> 32));
    salt_ = scramble<Words>(centre ^ mixed);
    first_ = scramble<Words>(centre ^ salt_) + 1u;
  }

  GTSOPS_INLINE Words of(Words vertex) const { return scramble<Words>(vertex ^ salt_) - first_; }
  GTSOPS_INLINE Words vertex(Words hash) const { return unscramble<Words>(hash + first_) ^ salt_; }

 private:
  Words salt_, first_;
};

template <CpuLevel Level>
void run(const Rings&, Cpu<Level>);
void run(const Rings&, const Cuda&);

}  // namespace gtsops
