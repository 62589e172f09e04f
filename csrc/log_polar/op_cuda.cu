// A warp a centre. It fetches the next 32 candidates that no recent pick blocks, skipping boxes
// inside blocked cones, and walks them a candidate a lane: each pick clears the others in one step.
// With many axes, the first fetches come from a screened list, whatever blocks them.
#include "index/nearest_cuda.cuh"
#include "log_polar/op.h"
#include "screen/screen_cuda.cuh"

namespace gtsops::cuda {
namespace {

constexpr int kMostListedFetches = 8;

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

template <class T>
struct Sources {
  Forest<T> forest;
  Shortlists<T> shortlists;
  int listed_fetches;  // Whole fetches that the shortlists hold.

  // Where the picks start in shared memory.
  GTSOPS_INLINE int shared_bytes() const { return listed_fetches ? shortlists.kSharedBytes : 0; }
};

// Returns the number of slots filled.
template <class T, class Dims>
GTSOPS_DEVICE int64_t walk(const LogPolar<T>& op, const Sources<T>& sources, const Cone<T>& cone,
                           Dims dims, const Span& span, int64_t row) {
  using Recent = RecentPicks<T, Dims>;
  const Point<T, Dims> centre(op.clouds.points[row]);
  const auto direction_to = [&](int64_t index, T sq_distance) {
    return Direction<T, Dims>({op.clouds.points[span.start + index], 1}, centre, root(sq_distance));
  };
  const int lane = lane_id(), first_slot = op.include_self;
  const int64_t wanted = op.out.k() - first_slot;
  if (op.include_self && lane == 0) op.out.set(row, 0, span.base + row - span.start, 0);

  auto* const picks = reinterpret_cast<Direction<T, Dims>*>(
      shared_memory<char>() + kWarpsPerBlock * sources.shared_bytes());
  Recent recent{cone, centre, dims, picks + warp_id() * Recent::kRoom};
  int listed_fetches = std::is_same_v<Dims, ThreeDims> ? 0 : sources.listed_fetches;
  // Points at the centre take up ranks in a list, so its fetches begin with them.
  for (Key<T> from = listed_fetches ? Key<T>::first() : Key<T>::first_above_zero();
       recent.end < wanted;) {
    const auto still_reaches = [&](T length) {
      return root(from.sq_distance()) < cone.reach(length);
    };
    const int32_t forgotten = greater(recent.end - Recent::kRoom, 0);
    recent.begin = greater(recent.begin, forgotten);
    while (recent.begin < recent.end && !still_reaches(recent[recent.begin].length)) {
      ++recent.begin;
    }
    // The search stops sooner when few slots are left.
    const bool listed = listed_fetches > 0;
    const int count =
        listed ? kWarpSize : int(lesser<int64_t>(4 * (wanted - recent.end) - 3, kWarpSize));
    Nearest<T, Dims, 1, Recent> nearest(centre, dims, count, from, recent);
    if (listed) {
      sources.shortlists.visit(span, row, op.clouds.points[row],
                               [&](bool real, Key<T> key) { nearest.offer(real, key); });
    } else {
      traverse(sources.forest, span, nearest);
    }

    const Key<T> key = nearest.ranked[0];
    bool live = lane < count && key.exists() && key.bits > 0;
    const Direction<T, Dims> direction = direction_to(live ? key.index : 0, key.sq_distance());
    for (int32_t i = recent.begin; listed && i < recent.end; ++i) {
      live = live && !recent.blocks(recent[i], direction);
    }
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
    if (listed && --listed_fetches == 0) from = greater(from, Key<T>::first_above_zero());
  }
  return first_slot + recent.end;
}

template <class T, class Dims>
GTSOPS_KERNEL log_polar_kernel(const LogPolar<T> op, const Sources<T> sources, const Cone<T> cone,
                               const Dims dims) {
  if (warp_item() >= op.clouds.batch.rows) return;
  const Span span = op.clouds.batch.span_of_row(warp_item());
  const int64_t row = sources.forest.row_in_order(span, warp_item());
  const int64_t filled =
      takes_part(op.clouds, span, row, dims) ? walk(op, sources, cone, dims, span, row) : 0;
  op.out.pad(row, filled + lane_id(), kWarpSize);
}

template <class T, class Dims>
void log_polar(const LogPolar<T>& op, Dims dims, const Cuda& device) {
  Sources<T> sources{build_forest(device, op.clouds), {}, 0};
  if (prefers_screen(op.clouds)) {
    sources.listed_fetches = int(
        lesser<int64_t>(ceil_div(kCandidatesPerSlot * op.out.k(), kWarpSize), kMostListedFetches));
    sources.shortlists =
        screen(device, op.clouds, op.clouds, true, sources.listed_fetches * kWarpSize);
  }
  const int shared_bytes =
      sources.shared_bytes() + RecentPicks<T, Dims>::kRoom * sizeof(Direction<T, Dims>);
  launch(device, warp_for_each(op.clouds.batch.rows, shared_bytes), log_polar_kernel<T, Dims>, op,
         sources, Cone<T>(op), dims);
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
