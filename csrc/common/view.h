// Typed views of tensors, and the division of their rows into clouds.
#pragma once

#include "common/portable.h"

namespace gtsops {

// A contiguous tensor seen as a matrix: its last dimension by all the others.
template <class T>
struct View {
  T* data;
  int64_t rows;
  int64_t width;
  int device;  // A CUDA ordinal, or -1.

  GTSOPS_INLINE T* operator[](int64_t row) const { return data + row * width; }
};

// One cloud's rows.
struct Span {
  int64_t cloud;
  int64_t start;
  int32_t size;
  int32_t capacity;  // Size plus padding.
  int64_t base;      // Turns an index within the cloud into the index that users see.

  // The row of the point that users know as `listed`, or -1 if that is not in this cloud.
  GTSOPS_INLINE int64_t row_of(int64_t listed) const {
    const uint64_t local = uint64_t(listed) - uint64_t(base);
    return local < uint64_t(size) ? start + int64_t(local) : -1;
  }
};

inline constexpr char kBadLengths[] =
    "lengths (and query_lengths) must not be negative, must be at most N for a padded batch, and "
    "must sum to N for packed input";

// Rows divided into clouds. On CUDA the bounds are in device memory, unknown to the host.
struct Batch {
  View<const int64_t> bounds;  // Packed: cumulative ends. Padded: lengths, or null if all are full.
  int64_t clouds;
  int64_t rows;
  int64_t longest;  // No cloud has more rows; if padded, each has this many.
  bool packed;

  GTSOPS_INLINE int64_t start(int64_t cloud) const {
    if (!packed) return cloud * longest;
    return cloud == 0 ? 0 : bounds.data[cloud - 1];
  }

  GTSOPS_INLINE int64_t size(int64_t cloud) const {
    // Unsigned, as a sum of bad lengths may have wrapped around.
    if (packed) return int64_t(uint64_t(bounds.data[cloud]) - uint64_t(start(cloud)));
    return bounds.data ? bounds.data[cloud] : longest;
  }

  GTSOPS_INLINE bool valid(int64_t cloud) const {
    if (!packed) return size(cloud) >= 0 && size(cloud) <= longest;
    const int64_t begin = start(cloud), end = bounds.data[cloud];
    return begin >= 0 && begin <= end && (cloud + 1 < clouds ? end <= rows : end == rows);
  }

  GTSOPS_INLINE Span span(int64_t cloud) const {
    const int64_t first = start(cloud), count = size(cloud);
    return {cloud, first, int32_t(count), int32_t(packed ? count : longest), packed ? first : 0};
  }

  // The last cloud for which `reached(cloud)` holds, or else the first.
  template <class Reached>
  GTSOPS_INLINE int64_t last_cloud(Reached reached) const {
    int64_t cloud = 0;
    for (int64_t left = clouds; left > 1; left -= left >> 1) {
      if (reached(cloud + (left >> 1))) cloud += left >> 1;
    }
    return cloud;
  }

  GTSOPS_INLINE Span span_of_row(int64_t row) const {
    return span(last_cloud([&](int64_t cloud) { return start(cloud) <= row; }));
  }
};

template <class T>
struct Clouds {
  View<const T> points;
  Batch batch;

  GTSOPS_INLINE int dims() const { return int(points.width); }
};

// The result of a search: (rows, k), ordered by distance and then index, padding last.
template <class T>
struct Neighbors {
  View<int64_t> index;
  View<T> sq_distance;

  GTSOPS_INLINE int64_t k() const { return index.width; }

  GTSOPS_INLINE void set(int64_t row, int64_t slot, int64_t point, T distance) const {
    index[row][slot] = point;
    sq_distance[row][slot] = distance;
  }

  GTSOPS_INLINE void pad(int64_t row, int64_t first_slot, int step = 1) const {
    const Neighbors own = *this;  // A copy, which the stores cannot change.
    for (int64_t slot = first_slot; slot < own.k(); slot += step)
      own.set(row, slot, -1, kInfinity<T>);
  }
};

}  // namespace gtsops
