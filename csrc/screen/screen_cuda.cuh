// For each query, the points that screening could not rule out. See margins.h.
#pragma once

#include "index/tree_cuda.cuh"
#include "screen/margins.h"

namespace gtsops::cuda {

template <class T>
struct Shortlists {
  // Each warp's shared memory. The odd width avoids bank conflicts.
  using Tile = T[kWarpSize][kWarpSize + 1];
  static constexpr int kSharedBytes = sizeof(Tile);

  View<const T> points;
  int32_t room;
  int32_t* sizes;  // A list that outgrew its room stands for the whole cloud.
  int32_t* lists;  // In no order.

  // Calls `offer(real, key)` on a query's list, a point a lane. Rows go through shared memory, so
  // that loads coalesce and each lane can still add its axes in order.
  template <class Offer>
  GTSOPS_DEVICE void visit(const Span& span, int64_t row, const T* query, Offer offer) const {
    Tile& tile = shared_memory<Tile>()[warp_id()];
    const int lane = lane_id(), dims = int(points.width);
    const bool listed = sizes[row] <= room;
    const int32_t size = listed ? sizes[row] : span.size;
    for (int32_t first = 0; first < size; first += kWarpSize) {
      const int some = lesser(size - first, kWarpSize);
      const int32_t place = first + lesser(lane, some - 1);
      const int32_t index = listed ? lists[row * room + place] : place;
      T sum = 0;
      for (int start = 0; start < dims; start += kWarpSize) {
        const int axis = lesser(start + lane, dims - 1);
        const T own = query[axis];
#pragma unroll 8
        for (int i = 0; i < some; ++i)
          tile[i][lane] = points[span.start + shuffle(index, i)][axis] - own;
        sync_warp();
        const T* const offsets = tile[lesser(lane, some - 1)];
        for (int a = 0; a < lesser(dims - start, kWarpSize); ++a) sum += offsets[a] * offsets[a];
        sync_warp();
      }
      const T* const point = points[span.start + index];
      // An infinite sum is an overflow, or else a point that is not finite.
      const bool real = lane < some && (sum < kInfinity<T> || all_finite(point, dims));
      offer(real, Key<T>::of(sum, index));
    }
  }
};

// Each list holds at least the `count` nearest points.
template <class T>
Shortlists<T> screen(const Cuda& device, const Clouds<T>& clouds, const Clouds<T>& queries,
                     bool self_query, int64_t count);

}  // namespace gtsops::cuda
