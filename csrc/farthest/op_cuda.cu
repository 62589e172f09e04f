// A block a cloud, and one barrier a step. Small 3-D clouds live in registers; the others are
// pruned by the boxes of the spatial index.
#include "farthest/op.h"
#include "index/tree_cuda.cuh"

namespace gtsops::cuda {
namespace {

constexpr int kMostThreads = kWarpSize * kWarpSize;

// A full block leaves a thread 64 registers, and these points take half.
template <class T>
constexpr int kPointsPerThread = 32 / sizeof(T);

// The distance of a point that has been picked, or cannot be.
template <class T>
constexpr T kTaken = -1;

// Keys order the farthest point first, and then by index.
template <class T>
GTSOPS_DEVICE Key<T> candidate(T sq_distance, int32_t index) {
  if (sq_distance < 0) return Key<T>::none();
  return {Key<T>::none().bits - bit_cast<BitsOf<T>>(sq_distance), uint32_t(index)};
}

template <class T>
GTSOPS_DEVICE T sq_distance_of(Key<T> candidate) {
  return bit_cast<T>(Key<T>::none().bits - candidate.bits);
}

template <class T>
GTSOPS_DEVICE Key<T> warp_first(Key<T> key) {
  const BitsOf<T> bits = warp_min(key.bits);
  return {bits, warp_min(key.bits == bits ? key.index : ~0u)};
}

// Runs the steps for the block's cloud. `add(pick, its coordinates)` lowers the distances that this
// warp keeps, and returns the lane's best candidate.
template <class T, class Add>
GTSOPS_DEVICE void sample(const Farthest<T>& op, const Span& cloud, Add add) {
  const Span samples = op.samples.span(cloud.cloud);
  int64_t* const picks = op.index.data + samples.start;
  const bool start_is_in_its_cloud = op.has_valid_start(cloud);
  assert(start_is_in_its_cloud && "gtsops: start is out of range");
  int32_t taken = 0;
  for (int32_t pick = op.first_pick(cloud); pick != kNoPoint && taken < samples.size;) {
    if (threadIdx.x == 0) picks[taken] = cloud.base + pick;
    if (++taken == samples.size) break;
    // Steps alternate between two rows, so that none need wait for the last to be read.
    Key<T>* const of_warps = shared_memory<Key<T>>() + taken % 2 * kWarpSize;
    const Key<T> best = warp_first(add(pick, op.clouds.points[cloud.start + pick]));
    if (lane_id() == 0) of_warps[warp_id()] = best;
    __syncthreads();
    pick =
        warp_first(lane_id() * kWarpSize < int(blockDim.x) ? of_warps[lane_id()] : Key<T>::none())
            .index;
  }
  for (int64_t slot = taken + threadIdx.x; slot < samples.capacity; slot += blockDim.x)
    picks[slot] = -1;
}

template <class T>
__global__ void __launch_bounds__(kMostThreads, 1) in_registers_kernel(const Farthest<T> op) {
  constexpr int kPoints = kPointsPerThread<T>;
  const Span cloud = op.clouds.batch.span(blockIdx.x);
  if (cloud.size > kPoints * int(blockDim.x)) return;
  const int32_t first = threadIdx.x * kPoints;
  T points[kPoints][3], sq_distance[kPoints];
#pragma unroll
  for (int i = 0; i < kPoints; ++i) {
#pragma unroll
    for (int a = 0; a < 3; ++a) {
      points[i][a] =
          first + i < cloud.size ? op.clouds.points[cloud.start + first + i][a] : kNaN<T>;
    }
    sq_distance[i] = all_finite(points[i], 3) ? kInfinity<T> : kTaken<T>;
  }
  sample(op, cloud, [&](int32_t pick, const T* coordinates) {
    if (warp_id() * kWarpSize * kPoints >= cloud.size) return Key<T>::none();
    const Point<T, ThreeDims> picked(coordinates);
    T most = kTaken<T>;
    int best = 0;
#pragma unroll
    for (int i = 0; i < kPoints; ++i) {
      const T sq = sq_length(ThreeDims{}, [&](int a) { return points[i][a] - picked[a]; });
      sq_distance[i] = i == pick - first ? kTaken<T> : min(sq, sq_distance[i]);
      if (sq_distance[i] > most) most = sq_distance[i], best = i;
    }
    return candidate(most, first + best);
  });
}

// The leaves under a box of level 2 are dealt to the warps in turn, so the few leaves near a pick
// are updated side by side. A warp's leaves of one such box are a hand, with a leaf a lane. No warp
// reads what another writes.
template <class T>
struct Hands {
  static constexpr int kLevel = 2;
  static constexpr int kLeaves = kWarpSize * kWarpSize;  // Under one box.

  Forest<T> forest;
  T* sq_distance;  // [row]
  int64_t slots;
  T* bounds;  // The leaves' boxes, copied so that a hand's lie together: [axis][low, high][slot]
  Key<T>* of_leaves;  // [slot]
  Key<T>* of_hands;   // [box][warp]

  GTSOPS_DEVICE Box<T> box(int64_t slot) const {
    return {{bounds + slot, 2 * slots}, {bounds + slots + slot, 2 * slots}, nullptr};
  }
};

template <class T, class Dims>
class PruningWarp {
 public:
  GTSOPS_DEVICE PruningWarp(const Hands<T>& hands, const Span& cloud, Dims dims)
      : hands_(hands),
        cloud_(cloud),
        dims_(dims),
        leaves_(int32_t(ceil_div(cloud.size, kWarpSize))) {
    for (int32_t hand = 0; hand < hand_count(); ++hand) {
      const int32_t leaf = leaf_of(hand, lane_id());
      Key<T> key = Key<T>::none();
      if (leaf < leaves_) {
        const Box<T> from = hands.forest.box(cloud, 0, leaf), to = hands.box(slot_of(hand));
        for (int a = 0; a < dims; ++a) to.low[a] = from.low[a], to.high[a] = from.high[a];
        if (*from.lowest_index != kNoPoint) key = candidate(kInfinity<T>, *from.lowest_index);
        hands.of_leaves[slot_of(hand)] = key;
      }
      key = warp_first(key);
      if (lane_id() == hand % kWarpSize) best_of(hand) = key;
    }
    for (int64_t position = threadIdx.x; position < cloud.size; position += kMostThreads) {
      const T coordinate = hands.forest.point(cloud.start + position)[0];
      hands.sq_distance[cloud.start + position] =
          coordinate == coordinate ? kInfinity<T> : kTaken<T>;
    }
  }

  GTSOPS_DEVICE Key<T> add(int32_t pick, const Point<T, Dims>& picked) const {
    Key<T> best = Key<T>::none();
    for (int32_t first = 0; first < hand_count(); first += kWarpSize) {
      const int32_t hand = first + lane_id();
      Key<T> key = Key<T>::none();
      bool changes = false;
      if (hand < hand_count()) {
        key = best_of(hand);
        // A cloud of one hand has no box of this level.
        changes = hand_count() == 1 ||
                  can_change(key, hands_.forest.box(cloud_, Hands<T>::kLevel, hand), pick, picked);
      }
      for (unsigned lanes = ballot(changes); lanes; lanes &= lanes - 1) {
        const Key<T> updated = update_hand(first + lowest_lane(lanes), pick, picked);
        if (lane_id() == lowest_lane(lanes)) best_of(hand) = key = updated;
      }
      best = lesser(key, best);
    }
    return best;
  }

 private:
  GTSOPS_DEVICE int32_t hand_count() const {
    return (leaves_ + Hands<T>::kLeaves - 1) / Hands<T>::kLeaves;
  }
  GTSOPS_DEVICE int32_t leaf_of(int32_t hand, int lane) const {
    return (hand * kWarpSize + lane) * kWarpSize + warp_id();
  }
  // Of this lane's leaf. The hands of a cloud's last box take only the room that they need.
  GTSOPS_DEVICE int64_t slot_of(int32_t hand) const {
    const int32_t first = hand * Hands<T>::kLeaves;
    const int32_t width = lesser((leaves_ - first + kWarpSize - 1) / kWarpSize, kWarpSize);
    return boxes_of_level(1).first_of(cloud_) * kWarpSize + first + warp_id() * width + lane_id();
  }
  GTSOPS_DEVICE Key<T>& best_of(int32_t hand) const {
    const int64_t box = boxes_of_level(Hands<T>::kLevel).first_of(cloud_) + hand;
    return hands_.of_hands[box * kWarpSize + warp_id()];
  }

  // A pick at distance zero lowers nothing, but must still be marked as taken.
  GTSOPS_DEVICE bool can_change(Key<T> best, const Box<T>& box, int32_t pick,
                                const Point<T, Dims>& picked) const {
    return best.index == uint32_t(pick) || sq_gap(box, picked, dims_) < sq_distance_of(best);
  }

  GTSOPS_DEVICE Key<T> update_hand(int32_t hand, int32_t pick, const Point<T, Dims>& picked) const {
    const int64_t slot = slot_of(hand);
    const bool real = leaf_of(hand, lane_id()) < leaves_;
    Key<T> key = real ? hands_.of_leaves[slot] : Key<T>::none();
    const bool changes = real && can_change(key, hands_.box(slot), pick, picked);
    for (unsigned lanes = ballot(changes); lanes; lanes &= lanes - 1) {
      const Key<T> updated = update_leaf(leaf_of(hand, lowest_lane(lanes)), pick, picked);
      if (lane_id() == lowest_lane(lanes)) hands_.of_leaves[slot] = key = updated;
    }
    return warp_first(key);
  }

  GTSOPS_DEVICE Key<T> update_leaf(int32_t leaf, int32_t pick, const Point<T, Dims>& picked) const {
    const int32_t position = leaf * kWarpSize + lane_id();
    Key<T> key = Key<T>::none();
    if (position < cloud_.size) {
      const int64_t row = cloud_.start + position;
      const Strided<T> point = hands_.forest.point(row);
      const int32_t index = hands_.forest.index[row];
      const T sq = sq_length(dims_, [&](int a) { return point[a] - picked[a]; });
      const T lowered = index == pick ? kTaken<T> : min(sq, hands_.sq_distance[row]);
      hands_.sq_distance[row] = lowered;
      key = candidate(lowered, index);
    }
    return warp_first(key);
  }

  const Hands<T>& hands_;
  const Span& cloud_;
  Dims dims_;
  int32_t leaves_;
};

template <class T, class Dims>
__global__ void __launch_bounds__(kMostThreads, 1)
    pruning_kernel(const Farthest<T> op, const Hands<T> hands, const Dims dims,
                   int64_t most_in_registers) {
  const Span cloud = op.clouds.batch.span(blockIdx.x);
  if (cloud.size <= most_in_registers) return;
  const PruningWarp<T, Dims> warp(hands, cloud, dims);
  sample(op, cloud, [&](int32_t pick, const T* coordinates) {
    return warp.add(pick, Point<T, Dims>(coordinates));
  });
}

template <class T>
Hands<T> deal_hands(const Cuda& device, const Clouds<T>& clouds) {
  const Batch& batch = clouds.batch;
  const int64_t slots = boxes_of_level(1).count(batch) * kWarpSize;
  const int64_t hands = boxes_of_level(Hands<T>::kLevel).count(batch) * kWarpSize;
  T* const reals = device.allocate<T>(batch.rows + 2 * slots * clouds.dims());
  Key<T>* const keys = device.allocate<Key<T>>(slots + hands);
  return {build_forest(device, clouds), reals, slots, reals + batch.rows, keys, keys + slots};
}

template <class T, class Dims>
void farthest(const Farthest<T>& op, Dims dims, const Cuda& device) {
  const Batch& batch = op.clouds.batch;
  constexpr int kSharedBytes = 2 * kWarpSize * sizeof(Key<T>);
  int64_t most_in_registers = -1;
  if (dims == 3) {
    // The host does not know the lengths of packed clouds. Spare warps only keep the barrier.
    const int64_t room =
        batch.packed ? lesser(4 * ceil_div(batch.rows, batch.clouds), batch.rows) : batch.longest;
    const int64_t warps = ceil_div(room, kPointsPerThread<T> * kWarpSize);
    const int threads = int(greater<int64_t>(lesser<int64_t>(warps, kWarpSize), 1)) * kWarpSize;
    most_in_registers = threads * kPointsPerThread<T>;
    launch(device, {batch.clouds, threads, kSharedBytes}, in_registers_kernel<T>, op);
  }
  if (batch.longest <= most_in_registers) return;
  launch(device, {batch.clouds, kMostThreads, kSharedBytes}, pruning_kernel<T, Dims>, op,
         deal_hands(device, op.clouds), dims, most_in_registers);
}

}  // namespace
}  // namespace gtsops::cuda

namespace gtsops {

template <class T>
void run(const Farthest<T>& op, const Cuda& device) {
  if (op.clouds.batch.clouds == 0) return;
  cuda::assert_valid(device, op.clouds.batch);
  cuda::assert_valid(device, op.samples);
  with_dims(op.clouds.dims(), [&](auto dims) { cuda::farthest(op, dims, device); });
}

GTSOPS_INSTANTIATE_CUDA(Farthest<float>);
GTSOPS_INSTANTIATE_CUDA(Farthest<double>);

}  // namespace gtsops
