// A warp a query. The search by distance is knn's kernel with a reach.
#include "index/nearest_cuda.cuh"
#include "radius/op.h"

namespace gtsops::cuda {
namespace {

// Up to here, reading a cloud in order of index takes fewer steps than sorting a tree's leaves.
constexpr int kMostScanned = 2048;

// The ball of a warp's query.
template <class T, class Dims>
struct Ball {
  Point<T, Dims> centre;
  Dims dims;
  T sq_reach;
  int32_t skipped;

  template <class Coordinates>
  GTSOPS_DEVICE T sq_distance(const Coordinates& point) const {
    return sq_length(dims, [&](int a) { return point[a] - centre[a]; });
  }
  GTSOPS_DEVICE bool holds(T sq_distance, int32_t index) const {
    return sq_distance <= sq_reach && index != skipped;
  }
  GTSOPS_DEVICE bool rejects_all(const Box<T>& box) const {
    return !(sq_gap(box, centre, dims) <= sq_reach) || *box.lowest_index == kNoPoint;
  }
};

// What both kernels share.
template <class T, class Dims>
struct Plan {
  Forest<T> forest;  // Not built if every cloud is scanned.
  Dims dims;
  T sq_reach;

  // Calls `function(row, cloud, ball)` if this warp's query takes part, and else `absent(row)`.
  template <class Function, class Absent>
  GTSOPS_DEVICE void with_ball(const Balls<T>& balls, Function function, Absent absent) const {
    int64_t row = warp_item();
    if (row >= balls.queries.batch.rows) return;
    const Span own = balls.queries.batch.span_of_row(row);
    const Span cloud = balls.clouds.batch.span(own.cloud);
    if (balls.self_query && cloud.size > kMostScanned) row = forest.row_in_order(own, row);
    if (!takes_part(balls.queries, own, row, dims)) return absent(row);
    const int32_t skipped = balls.skips_self() ? int32_t(row - own.start) : -1;
    function(row, cloud,
             Ball<T, Dims>{Point<T, Dims>(balls.queries.points[row]), dims, sq_reach, skipped});
  }
};

// Calls `take(slot, index, squared distance)` on the ball's first `most` points, and counts them.
template <class T, class Dims, class Take>
GTSOPS_DEVICE int64_t scan(const Clouds<T>& clouds, const Span& cloud, const Ball<T, Dims>& ball,
                           int64_t most, Take take) {
  int64_t found = 0;
  for (int32_t first = 0; first < cloud.size && found < most; first += kWarpSize) {
    const int32_t index = first + lane_id();
    const T* const point = clouds.points[cloud.start + lesser(index, cloud.size - 1)];
    const T sq_distance = ball.sq_distance(point);
    const bool inside = index < cloud.size && ball.holds(sq_distance, index) &&
                        (sq_distance < kInfinity<T> || all_finite(point, ball.dims));
    const unsigned hits = ballot(inside);
    const int64_t slot = found + lanes_before_mine(hits);
    if (inside && slot < most) take(slot, index, sq_distance);
    found += __popc(hits);
  }
  return lesser(found, most);
}

// Steers `Nearest` by keys that order as indices do. Boxes with low indices go first, and those
// with none below a full list's last are passed over, so a huge ball costs little.
template <class T, class Dims, int Registers>
struct LowestIndices {
  const Ball<T, Dims>& ball;
  Nearest<T, Dims, Registers, Ball<T, Dims>> list;

  // The traversal orders boxes by the top 32 bits. Halving keeps those below infinity's.
  static GTSOPS_DEVICE Key<T> key_of(int32_t index) {
    return {BitsOf<T>(index / 2) << (8 * sizeof(T) - 32), uint32_t(index)};
  }

  GTSOPS_DEVICE Key<T> limit() const { return list.limit(); }
  GTSOPS_DEVICE Key<T> bound(const Box<T>& box) const {
    return ball.rejects_all(box) ? Key<T>::none() : key_of(*box.lowest_index);
  }
  GTSOPS_DEVICE void visit(bool real, const Strided<T>& point, int32_t index) {
    list.offer(real && ball.holds(ball.sq_distance(point), index), key_of(index));
  }
};

// As `scan`, through the tree.
template <int Registers, class T, class Dims, class Take>
GTSOPS_DEVICE int64_t select(const Forest<T>& forest, const Clouds<T>& clouds, const Span& cloud,
                             const Ball<T, Dims>& ball, int64_t most, Take take) {
  int64_t found = 0;
  for (Key<T> from = Key<T>::first(); found < most;) {
    const int count = int(lesser<int64_t>(most - found, Registers * kWarpSize));
    LowestIndices<T, Dims, Registers> lowest{ball, {ball.centre, ball.dims, count, from, ball}};
    traverse(forest, cloud, lowest);
#pragma unroll
    for (int r = 0; r < Registers; ++r) {
      const Key<T> key = lowest.list.ranked[r];
      const bool taken = key.exists() && r * kWarpSize + lane_id() < count;
      if (taken)
        take(found + lane_id(), key.index,
             ball.sq_distance(clouds.points[cloud.start + key.index]));
      found += __popc(ballot(taken));
    }
    if (!lowest.limit().exists()) break;
    from = lowest.limit().successor();
  }
  return found;
}

template <class T, class Dims, int Registers>
GTSOPS_KERNEL by_index_kernel(const RadiusSearch<T> op, const Plan<T, Dims> plan) {
  const auto search = [&](int64_t row, const Span& cloud, const Ball<T, Dims>& ball) {
    const auto take = [&](int64_t slot, int32_t index, T sq_distance) {
      op.out.set(row, slot, cloud.base + index, sq_distance);
    };
    const int64_t found =
        cloud.size <= kMostScanned
            ? scan(op.clouds, cloud, ball, op.out.k(), take)
            : select<Registers>(plan.forest, op.clouds, cloud, ball, op.out.k(), take);
    op.out.pad(row, found + lane_id(), kWarpSize);
  };
  plan.with_ball(op, search, [&](int64_t row) { op.out.pad(row, lane_id(), kWarpSize); });
}

template <class T, class Dims>
struct Counter {
  const Ball<T, Dims>& ball;
  int32_t count = 0;

  GTSOPS_DEVICE Key<T> limit() const { return Key<T>::none(); }
  GTSOPS_DEVICE Key<T> bound(const Box<T>& box) const {
    return ball.rejects_all(box) ? Key<T>::none() : Key<T>::first();
  }
  GTSOPS_DEVICE void visit(bool real, const Strided<T>& point, int32_t index) {
    count += __popc(ballot(real && ball.holds(ball.sq_distance(point), index)));
  }
};

template <class T, class Dims>
GTSOPS_KERNEL count_kernel(const RadiusCount<T> op, const Plan<T, Dims> plan) {
  const auto write = [&](int64_t row, int64_t count) {
    if (lane_id() == 0) op.counts.data[row] = count;
  };
  const auto count = [&](int64_t row, const Span& cloud, const Ball<T, Dims>& ball) {
    if (cloud.size <= kMostScanned) {
      return write(row, scan(op.clouds, cloud, ball, cloud.size, [](int64_t, int32_t, T) {}));
    }
    Counter<T, Dims> counter{ball};
    traverse(plan.forest, cloud, counter);
    write(row, counter.count);
  };
  plan.with_ball(op, count, [&](int64_t row) { write(row, 0); });
}

template <class T, class Dims>
Plan<T, Dims> plan_for(const Balls<T>& balls, Dims dims, const Cuda& device) {
  if (!balls.self_query) assert_valid(device, balls.queries.batch);
  if (balls.clouds.batch.longest > kMostScanned) {
    return {build_forest(device, balls.clouds), dims, balls.sq_reach()};
  }
  assert_valid(device, balls.clouds.batch);
  return {{}, dims, balls.sq_reach()};
}

template <class T, class Dims>
void search_by_index(const RadiusSearch<T>& op, Dims dims, const Cuda& device) {
  const auto kernel = op.out.k() <= kWarpSize       ? by_index_kernel<T, Dims, 1>
                      : op.out.k() <= 2 * kWarpSize ? by_index_kernel<T, Dims, 2>
                                                    : by_index_kernel<T, Dims, 4>;
  launch(device, warp_for_each(op.queries.batch.rows), kernel, op, plan_for(op, dims, device));
}

template <class T, class Dims>
void count(const RadiusCount<T>& op, Dims dims, const Cuda& device) {
  launch(device, warp_for_each(op.queries.batch.rows), count_kernel<T, Dims>, op,
         plan_for(op, dims, device));
}

}  // namespace
}  // namespace gtsops::cuda

namespace gtsops {

template <class T>
void run(const RadiusSearch<T>& op, const Cuda& device) {
  if (!op.by_index || op.out.k() == 0) return run(op.as_knn(), device);
  with_dims(op.clouds.dims(), [&](auto dims) { cuda::search_by_index(op, dims, device); });
}

template <class T>
void run(const RadiusCount<T>& op, const Cuda& device) {
  with_dims(op.clouds.dims(), [&](auto dims) { cuda::count(op, dims, device); });
}

GTSOPS_INSTANTIATE_CUDA(RadiusSearch<float>);
GTSOPS_INSTANTIATE_CUDA(RadiusSearch<double>);
GTSOPS_INSTANTIATE_CUDA(RadiusCount<float>);
GTSOPS_INSTANTIATE_CUDA(RadiusCount<double>);

}  // namespace gtsops
