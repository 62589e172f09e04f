// The steps of mesh neighbourhoods before and after the rings.
#pragma once

#include "common/device.h"
#include "common/view.h"
#include "rings/op.h"

namespace gtsops {

// Copies `faces`, turning those that name a point that is not finite into padding. Invalid faces
// stay as they are, for `Rings` to refuse.
template <class T>
struct FiniteFaces {
  Clouds<T> clouds;
  View<const int64_t> faces;
  View<int64_t> out;

  GTSOPS_INLINE void copy(int64_t number) const {
    const Face face = read_face(faces[number], span_of_face(clouds.batch, faces, number));
    bool kept = true;
    for (int corner = 0; corner < 3 && face.kind == Face::kReal; ++corner) {
      kept &= all_finite(clouds.points[face.start + face.vertex[corner]], clouds.dims());
    }
    for (int corner = 0; corner < 3; ++corner) {
      out[number][corner] = kept ? faces[number][corner] : -1;
    }
  }
};

// Replaces the padding that ends a finite point's row of `index` with its nearest other points that
// the row does not hold yet, by distance and then index.
template <class T>
struct FillNearest {
  Clouds<T> clouds;
  View<int64_t> index;

  GTSOPS_INLINE bool is_full(int64_t row) const { return index[row][index.width - 1] >= 0; }

  // Of a row that is not full.
  GTSOPS_INLINE int64_t first_gap(int64_t row) const {
    int64_t slot = 0;
    while (index[row][slot] >= 0) ++slot;
    return slot;
  }
};

template <class T, CpuLevel Level>
void run(const FiniteFaces<T>&, Cpu<Level>);
template <class T>
void run(const FiniteFaces<T>&, const Cuda&);

template <class T, CpuLevel Level>
void run(const FillNearest<T>&, Cpu<Level>);
template <class T>
void run(const FillNearest<T>&, const Cuda&);

}  // namespace gtsops
