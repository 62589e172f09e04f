// The GPU's spatial index, and the one traversal that every search uses.
//
// A cloud's points are ordered by median splits, as in a k-d tree. Each 32 make a leaf, and each 32
// boxes a box of the next level, so a warp tests a leaf or all children of a box in one step.
#pragma once

#include "common/distance.h"
#include "index/key_cuda.cuh"

namespace gtsops::cuda {

inline constexpr int kLeafBits = 5;

// One point or box among arrays that hold an axis each, so that a warp's loads coalesce.
template <class T>
struct Strided {
  T* first;
  int64_t stride;

  GTSOPS_DEVICE T& operator[](int axis) const { return first[axis * stride]; }
};

template <class T>
struct Box {
  Strided<T> low, high;
  int32_t* lowest_index;  // So that ties can be pruned too; kNoPoint if the box is empty.
};

// A point's coordinates, in registers where their number is fixed.
template <class T, class Dims>
struct Point {
  const T* coordinates;

  GTSOPS_DEVICE explicit Point(const T* coordinates) : coordinates(coordinates) {}
  GTSOPS_DEVICE T operator[](int axis) const { return coordinates[axis]; }
};

template <class T>
struct Point<T, ThreeDims> {
  T coordinates[3];

  GTSOPS_DEVICE explicit Point(const T* from) : coordinates{from[0], from[1], from[2]} {}
  GTSOPS_DEVICE T operator[](int axis) const { return coordinates[axis]; }
};

// Numbers the blocks of 2^bits rows in every cloud. Leaving a gap for each cloud lets the host size
// arrays and grids without knowing the lengths.
struct Blocks {
  int bits;

  GTSOPS_INLINE int64_t count(const Batch& batch) const {
    return (batch.rows >> bits) + batch.clouds;
  }
  GTSOPS_INLINE int64_t first_of(const Span& span) const {
    return (span.start >> bits) + span.cloud;
  }
  GTSOPS_INLINE Span span_of(const Batch& batch, int64_t block) const {
    return batch.span(
        batch.last_cloud([&](int64_t c) { return (batch.start(c) >> bits) + c <= block; }));
  }
  // Within the cloud. It is past the cloud's capacity for a block in a gap.
  GTSOPS_INLINE int64_t first_position(const Span& span, int64_t block) const {
    return (block - first_of(span)) << bits;
  }
};

GTSOPS_INLINE Blocks boxes_of_level(int level) { return {kLeafBits * (level + 1)}; }

// The lowest level at which one warp covers all the boxes of a cloud.
GTSOPS_INLINE int top_level(int64_t size) {
  int level = 0;
  while (size > int64_t{1} << kLeafBits * (level + 2)) ++level;
  return level;
}

// A tree for each cloud. Positions in tree order use the cloud's own rows.
template <class T>
struct Forest {
  Batch batch;
  T* coordinates;  // [axis][row]; NaN for a point that is not finite.
  int32_t* index;  // [row]
  int64_t boxes;
  T* bounds;  // [axis][low, high][box]
  int32_t* lowest_index;

  GTSOPS_DEVICE Strided<T> point(int64_t row) const { return {coordinates + row, batch.rows}; }

  // A level has room for half as many boxes as the one below, which is ample, and for its gaps.
  GTSOPS_INLINE int64_t level_start(int level) const {
    const int64_t all = 2 * (batch.rows >> kLeafBits);
    return all - (all >> level) + level * batch.clouds;
  }

  GTSOPS_DEVICE Box<T> box(const Span& span, int level, int32_t number) const {
    const int64_t at = level_start(level) + boxes_of_level(level).first_of(span) + number;
    return {{bounds + at, 2 * boxes}, {bounds + boxes + at, 2 * boxes}, lowest_index + at};
  }

  // The row whose point is at `row` in tree order. Warps that take their rows from here search
  // near one another, and share the cache. Padding stays in place.
  GTSOPS_DEVICE int64_t row_in_order(const Span& span, int64_t row) const {
    return row - span.start < span.size ? span.start + index[row] : row;
  }
};

template <class T>
Forest<T> build_forest(const Cuda& device, const Clouds<T>& clouds);

template <class T>
GTSOPS_DEVICE bool takes_part(const Clouds<T>& clouds, const Span& span, int64_t row, int dims) {
  return row - span.start < span.size && all_finite(clouds.points[row], dims);
}

template <class T, class Dims>
GTSOPS_DEVICE T sq_gap(const Box<T>& box, const Point<T, Dims>& point, Dims dims) {
  return sq_length(dims,
                   [&](int a) { return near_gap(box.low[a], box.high[a], point[a], point[a]); });
}

// A warp walks a tree depth first, nearest box first. The probe steers:
//
//   Key<T> bound(box)            for each lane's box: a key that none of its points is before
//   Key<T> limit()               boxes whose bound is not before this are passed over
//   void visit(real, point, index)   by the whole warp, a point of a leaf a lane
template <class T, class Probe>
GTSOPS_DEVICE void traverse(const Forest<T>& forest, const Span& span, Probe& probe) {
  const int lane = lane_id(), top = top_level(span.size);
  int level = top;
  int32_t parent = 0;
  unsigned unvisited = kWholeWarp;
  unsigned stack = 0;  // Lane n keeps `unvisited` for level n; bounds are recomputed on return.
  while (true) {
    const int32_t number = parent * kWarpSize + lane;
    Key<T> bound = Key<T>::none();
    if (unvisited >> lane & 1 && int64_t{number} << boxes_of_level(level).bits < span.size) {
      bound = probe.bound(forest.box(span, level, number));
    }
    int child;
    while ((unvisited = ballot(bound < probe.limit()))) {
      const uint32_t rough = uint32_t(bound.bits >> (8 * sizeof(T) - 32)) / kWarpSize * kWarpSize;
      child = warp_min(unvisited >> lane & 1 ? rough | lane : ~0u) % kWarpSize;
      if (level > 0) break;
      if (lane == child) bound = Key<T>::none();
      const int32_t position = (parent * kWarpSize + child) * kWarpSize + lane;
      const bool real = position < span.size;
      const int64_t row = span.start + (real ? position : 0);
      probe.visit(real, forest.point(row), forest.index[row]);
    }
    if (unvisited) {
      if (lane == level--) stack = unvisited & ~(1u << child);
      parent = parent * kWarpSize + child;
      unvisited = kWholeWarp;
    } else {
      if (level++ == top) return;
      parent /= kWarpSize;
      unvisited = shuffle(stack, level);
    }
  }
}

}  // namespace gtsops::cuda
