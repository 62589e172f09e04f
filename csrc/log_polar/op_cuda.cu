// A warp a centre. It fetches the next 32 candidates that no recent pick blocks, skipping boxes
// inside blocked cones, and walks them a candidate a lane: each pick clears the others in one step.
#include "index/nearest_cuda.cuh"
#include "log_polar/op.h"

namespace gtsops::cuda {
namespace {

// The unit vector from the centre to a point. With many axes it is worked out when asked.
template <class T, class Dims>
struct Direction {
  Strided<const T> point;
  T length;

  GTSOPS_DEVICE Direction(Strided<const T> point, const Point<T, Dims>&, T length)
      : point(point), length(length) {}
  GTSOPS_DEVICE T along(int axis, const Point<T, Dims>& centre) const {
    return (point[axis] - centre[axis]) / length;
  }
};

template <class T>
struct alignas(16) Direction<T, ThreeDims> {
  T unit[3];
  T length;

  GTSOPS_DEVICE Direction(Strided<const T> point, const Point<T, ThreeDims>& centre, T length)
      : unit{(point[0] - centre[0]) / length, (point[1] - centre[1]) / length,
             (point[2] - centre[2]) / length},
        length(length) {}
  GTSOPS_DEVICE T along(int axis, const Point<T, ThreeDims>&) const { return unit[axis]; }
};

// The latest picks, in shared memory, as a filter for the search.
template <class T, class Dims>
struct RecentPicks {
  static constexpr int kRoom = 32;

  const Cone<T>& cone;
  const Point<T, Dims>& centre;
  Dims dims;
  Direction<T, Dims>* picks;
  int32_t begin = 0, end = 0;  // Counted over all picks; those before `begin` are not tested.

  GTSOPS_DEVICE Direction<T, Dims>& operator[](int32_t number) const {
    return picks[uint32_t(number) % kRoom];
  }

  GTSOPS_DEVICE bool blocks(const Direction<T, Dims>& pick, const Direction<T, Dims>& other) const {
    const T cosine =
        sum_over_axes(dims, [&](int a) { return other.along(a, centre) * pick.along(a, centre); });
    return cone.blocks(cosine, other.length, cone.reach(pick.length));
  }

  GTSOPS_DEVICE bool accepts(const Strided<T>& point, Key<T> key) const {
    if (begin == end) return true;
    const Direction<T, Dims> direction({point.first, point.stride}, centre,
                                       root(key.sq_distance()));
    for (int32_t i = begin; i < end; ++i) {
      if (blocks((*this)[i], direction)) return false;
    }
    return true;
  }

  GTSOPS_DEVICE bool rejects_all(const Box<T>& box) const {
    if (begin == end) return false;
    const auto low = [&](int a) { return box.low[a] - centre[a]; };
    const auto high = [&](int a) { return box.high[a] - centre[a]; };
    const auto ball = cone.ball_around(dims, low, high);
    for (int32_t i = begin; i < end; ++i) {
      const Direction<T, Dims> pick = (*this)[i];
      const auto unit = [&](int a) { return pick.along(a, centre); };
      if (cone.blocks_all(dims, ball, low, high, unit, pick.length)) return true;
    }
    return false;
  }
};

// Returns the number of slots filled.
template <class T, class Dims>
GTSOPS_DEVICE int64_t walk(const LogPolar<T>& op, const Forest<T>& forest, const Cone<T>& cone,
                           Dims dims, const Span& span, int64_t row) {
  using Recent = RecentPicks<T, Dims>;
  const Point<T, Dims> centre(op.clouds.points[row]);
  const auto direction_to = [&](int64_t index, T sq_distance) {
    return Direction<T, Dims>({op.clouds.points[span.start + index], 1}, centre, root(sq_distance));
  };
  const int lane = lane_id(), first_slot = op.include_self;
  const int64_t wanted = op.out.k() - first_slot;
  if (op.include_self && lane == 0) op.out.set(row, 0, span.base + row - span.start, 0);

  Recent recent{cone, centre, dims,
                shared_memory<Direction<T, Dims>>() + warp_id() * Recent::kRoom};
  for (Key<T> from = Key<T>::first_above_zero(); recent.end < wanted;) {
    const auto still_reaches = [&](T length) {
      return root(from.sq_distance()) < cone.reach(length);
    };
    const int32_t forgotten = greater(recent.end - Recent::kRoom, 0);
    recent.begin = greater(recent.begin, forgotten);
    while (recent.begin < recent.end && !still_reaches(recent[recent.begin].length)) {
      ++recent.begin;
    }
    // The search stops sooner when few slots are left.
    const int count = int(lesser<int64_t>(4 * (wanted - recent.end) - 3, kWarpSize));
    Nearest<T, Dims, 1, Recent> nearest(centre, dims, count, from, recent);
    traverse(forest, span, nearest);

    const Key<T> key = nearest.ranked[0];
    bool live = lane < count && key.exists();
    const Direction<T, Dims> direction = direction_to(live ? key.index : 0, key.sq_distance());
    // Picks that shared memory has no room for are read back from the output.
    for (int64_t slot = first_slot + forgotten - 1; slot >= first_slot; --slot) {
      const auto pick =
          direction_to(op.out.index[row][slot] - span.base, op.out.sq_distance[row][slot]);
      if (!still_reaches(pick.length)) break;
      live = live && !recent.blocks(pick, direction);
    }
    sync_warp();
    for (unsigned candidates; recent.end < wanted && (candidates = ballot(live)); ++recent.end) {
      if (lane == lowest_lane(candidates)) {
        recent[recent.end] = direction;
        op.out.set(row, first_slot + recent.end, span.base + key.index, key.sq_distance());
        live = false;
      }
      sync_warp();
      live = live && !recent.blocks(recent[recent.end], direction);
    }
    if (!nearest.limit().exists()) break;
    from = nearest.limit().successor();
  }
  return first_slot + recent.end;
}

template <class T, class Dims>
GTSOPS_KERNEL log_polar_kernel(const LogPolar<T> op, const Forest<T> forest, const Cone<T> cone,
                      const Dims dims) {
  if (warp_item() >= op.clouds.batch.rows) return;
  const Span span = op.clouds.batch.span_of_row(warp_item());
  const int64_t row = forest.row_in_order(span, warp_item());
  const int64_t filled =
      takes_part(op.clouds, span, row, dims) ? walk(op, forest, cone, dims, span, row) : 0;
  op.out.pad(row, filled + lane_id(), kWarpSize);
}

template <class T, class Dims>
void log_polar(const LogPolar<T>& op, Dims dims, const Cuda& device) {
  const int shared_bytes = RecentPicks<T, Dims>::kRoom * sizeof(Direction<T, Dims>);
  launch(device, warp_for_each(op.clouds.batch.rows, shared_bytes), log_polar_kernel<T, Dims>, op,
         build_forest(device, op.clouds), Cone<T>(op), dims);
}

}  // namespace
}  // namespace gtsops::cuda

namespace gtsops {

template <class T>
void run(const LogPolar<T>& op, const Cuda& device) {
  if (op.out.k() == 0) return;
  with_dims(op.clouds.dims(), [&](auto dims) { cuda::log_polar(op, dims, device); });
}

GTSOPS_INSTANTIATE_CUDA(LogPolar<float>);
GTSOPS_INSTANTIATE_CUDA(LogPolar<double>);

}  // namespace gtsops
