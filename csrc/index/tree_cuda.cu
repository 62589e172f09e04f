// Builds the GPU's spatial index. Radix sorts halve large clouds down to chunks; one block then
// halves each chunk down to leaves in shared memory. Any order gives exact searches; this one gives
// tight boxes.
#include "common/cuda/cub.cuh"
#include "index/tree_cuda.cuh"

namespace gtsops::cuda {
namespace {

constexpr int kChunkBits = 12;
constexpr int kChunk = 1 << kChunkBits;
constexpr int kMostThreads = 1024;

// The host does not know the lengths of packed clouds. If they are chunk-sized on average, and the
// longest can only be this many chunks, sorting for it would usually cost more than it saved.
constexpr int kMostUnsortedChunks = 16;

// Over the warp, passing over NaN.
template <class T>
GTSOPS_DEVICE Interval<T> warp_range(T low, T high) {
  return {warp_min(lesser(low, kInfinity<T>)), -warp_min(lesser(-high, kInfinity<T>))};
}

template <class T>
struct Cut {
  int axis;
  T low, width;
};

// The widest axis of 32 evenly spaced points among `count`.
template <class T, class PointAt>
GTSOPS_DEVICE Cut<T> choose_cut(int dims, int64_t count, PointAt point_at) {
  const T* const sample = point_at((2 * lane_id() + 1) * count / (2 * kWarpSize));
  Cut<T> cut{0, 0, 0};
  for (int axis = 0; axis < dims; ++axis) {
    const T finite = sample[axis] + sample[axis] * 0;
    const Interval<T> range = warp_range(finite, finite);
    if (range.high - range.low > cut.width) cut = {axis, range.low, range.high - range.low};
  }
  return cut;
}

// Bits that order as the values do, at the top of a word.
template <class T>
GTSOPS_DEVICE uint64_t ordered_bits(T value) {
  const uint64_t bits = uint64_t{bit_cast<BitsOf<T>>(value)} << (64 - 8 * sizeof(T));
  return bits >> 63 ? ~bits : bits | uint64_t{1} << 63;
}

// Keys that sort each segment of a cloud along its widest axis, and leave padding where it is.
template <class T>
GTSOPS_KERNEL segment_keys_kernel(const Clouds<T> clouds, const int64_t* order,
                                  const Blocks segments, int coordinate_bits, uint64_t* keys,
                                  int64_t* values) {
  const Blocks leaves = boxes_of_level(0);
  const Span span = leaves.span_of(clouds.batch, warp_item());
  const int64_t first = leaves.first_position(span, warp_item()), position = first + lane_id();
  const int64_t segment = first >> segments.bits, begin = segment << segments.bits;
  const auto index_at = [&](int64_t at) { return order ? order[span.start + at] : at; };
  const auto point_at = [&](int64_t at) { return clouds.points[span.start + index_at(at)]; };

  uint64_t coordinate = ~uint64_t{0};
  if (first < span.size) {
    const int64_t count = lesser(span.size - begin, int64_t{1} << segments.bits);
    const int axis =
        choose_cut<T>(clouds.dims(), count, [&](int64_t i) { return point_at(begin + i); }).axis;
    if (position < span.size) coordinate = ordered_bits(point_at(position)[axis]);
  }
  if (position >= span.capacity) return;
  keys[span.start + position] = uint64_t(segments.first_of(span) + segment) << coordinate_bits |
                                coordinate >> (64 - coordinate_bits);
  values[span.start + position] = index_at(position);
}

template <class T>
const int64_t* sort_into_chunks(const Cuda& device, const Clouds<T>& clouds) {
  const Batch& batch = clouds.batch;
  const bool small_on_average = batch.packed && batch.rows <= batch.clouds * kChunk;
  if (batch.longest <= (small_on_average ? kMostUnsortedChunks : 1) * kChunk) return nullptr;

  const int segment_bits = ceil_log2(Blocks{kChunkBits + 1}.count(batch));
  const int coordinate_bits = lesser<int>(8 * sizeof(T), 63 - segment_bits);
  const PairSorter sorter(device, batch.rows, segment_bits + coordinate_bits);
  const int64_t* order = nullptr;
  for (int bits = ceil_log2(batch.longest); bits > kChunkBits; --bits) {
    launch(device, warp_for_each(boxes_of_level(0).count(batch)), segment_keys_kernel<T>, clouds,
           order, Blocks{bits}, coordinate_bits, sorter.keys, sorter.values);
    sorter.sort();
    order = sorter.sorted_values;
  }
  return order;
}

// Sorts each run of `size` keys among `count`, given sorted runs of 32.
GTSOPS_DEVICE void merge_runs(uint32_t* keys, int count, int size) {
  for (int run = 2 * kWarpSize; run <= size; run *= 2) {
    for (int step = run / 2; step >= kWarpSize; step /= 2) {
      __syncthreads();
      for (int pair = threadIdx.x; pair < count / 2; pair += blockDim.x) {
        const int low = 2 * pair - (pair & (step - 1));
        const int high = low ^ (step == run / 2 ? run - 1 : step);
        const uint32_t a = keys[low], b = keys[high];
        keys[low] = lesser(a, b);
        keys[high] = greater(a, b);
      }
    }
    __syncthreads();
    for (int i = threadIdx.x; i < count; i += blockDim.x) keys[i] = warp_sort_bitonic(keys[i]);
  }
}

// A warp fits a box around its lanes' intervals, which are NaN where there is nothing.
template <class T, class IntervalOf>
GTSOPS_DEVICE void fit_box(const Box<T>& box, int dims, int32_t index, IntervalOf interval_of) {
  const uint32_t lowest_index = warp_min(uint32_t(index));
  if (lane_id() == 0) *box.lowest_index = lowest_index;
  for (int axis = 0; axis < dims; ++axis) {
    const Interval<T> own = interval_of(axis), all = warp_range(own.low, own.high);
    if (lane_id() == 0) box.low[axis] = all.low, box.high[axis] = all.high;
  }
}

// A key is a coarse coordinate above the point's slot in the chunk. Spare slots sort last.
template <class T>
__global__ void __launch_bounds__(kMostThreads, 1)
    leaves_kernel(const Clouds<T> clouds, const int64_t* order, const Forest<T> forest) {
  constexpr uint32_t kLastStep = ~0u >> kChunkBits;
  const Blocks chunks{kChunkBits};
  const Span span = chunks.span_of(clouds.batch, blockIdx.x);
  const int64_t first = chunks.first_position(span, blockIdx.x);
  if (first >= span.size) return;
  const int count = int(lesser<int64_t>(span.size - first, kChunk)), dims = clouds.dims();
  const int slots = greater(1 << ceil_log2(count), kWarpSize);

  uint32_t* const keys = shared_memory<uint32_t>();
  Cut<T>* const cuts = reinterpret_cast<Cut<T>*>(keys + slots);
  const auto index_at = [&](int i) {
    const int64_t position = first + keys[i] % kChunk;
    return int32_t(order ? order[span.start + position] : position);
  };
  const auto point_at = [&](int i) { return clouds.points[span.start + index_at(i)]; };

  for (int i = threadIdx.x; i < slots; i += blockDim.x) keys[i] = i;
  for (int bits = ceil_log2(slots); bits > kLeafBits; --bits) {
    __syncthreads();
    for (int begin = warp_id() << bits; begin < count; begin += blockDim.x / kWarpSize << bits) {
      const Cut<T> cut = choose_cut<T>(dims, lesser(count - begin, 1 << bits),
                                       [&](int64_t i) { return point_at(begin + int(i)); });
      if (lane_id() == 0) cuts[begin >> bits] = cut;
    }
    __syncthreads();
    const int used = int(round_up(count, 1 << bits));
    for (int i = threadIdx.x; i < used; i += blockDim.x) {
      uint32_t step = kLastStep;
      if (i < count) {
        const Cut<T> cut = cuts[i >> bits];
        const T fraction = (point_at(i)[cut.axis] - cut.low) / cut.width;
        step = uint32_t(lesser(greater(fraction, T(0)), T(1)) * kLastStep);
      }
      keys[i] = warp_sort(step << kChunkBits | keys[i] % kChunk);
    }
    merge_runs(keys, used, 1 << bits);
  }

  // Each thread reads only keys that it wrote last.
  for (int i = threadIdx.x; i < round_up(count, kWarpSize); i += blockDim.x) {
    const int64_t row = span.start + first + i;
    const T* const point = i < count ? point_at(i) : nullptr;
    const bool finite = point && all_finite(point, dims);
    if (point) forest.index[row] = index_at(i);
    const Box<T> box = forest.box(span, 0, int32_t((first + i) >> kLeafBits));
    fit_box(box, dims, finite ? index_at(i) : kNoPoint, [&](int axis) {
      const T value = finite ? point[axis] : kNaN<T>;
      if (point) forest.point(row)[axis] = value;
      return Interval<T>{value, value};
    });
  }
}

template <class T>
GTSOPS_KERNEL boxes_kernel(const Forest<T> forest, int dims, int level) {
  const Blocks boxes = boxes_of_level(level);
  const Span span = boxes.span_of(forest.batch, warp_item());
  const int64_t first = boxes.first_position(span, warp_item());
  if (first >= span.size) return;
  const int32_t number = int32_t(first >> boxes.bits);
  const bool real = first + (int64_t{lane_id()} << (boxes.bits - kLeafBits)) < span.size;
  const Box<T> child = forest.box(span, level - 1, number * kWarpSize + (real ? lane_id() : 0));
  fit_box(forest.box(span, level, number), dims, *child.lowest_index,
          [&](int axis) { return Interval<T>{child.low[axis], child.high[axis]}; });
}

}  // namespace

template <class T>
Forest<T> build_forest(const Cuda& device, const Clouds<T>& clouds) {
  const Batch& batch = clouds.batch;
  assert_valid(device, batch);
  Forest<T> forest{batch};
  if (batch.rows == 0) return forest;

  const int dims = clouds.dims(), top = top_level(batch.longest);
  forest.boxes = forest.level_start(top + 1);
  const int64_t reals = (batch.rows + 2 * forest.boxes) * dims;
  forest.coordinates = static_cast<T*>(
      device.allocate_bytes(reals * sizeof(T) + (batch.rows + forest.boxes) * sizeof(int32_t)));
  forest.bounds = forest.coordinates + batch.rows * dims;
  forest.index = reinterpret_cast<int32_t*>(forest.coordinates + reals);
  forest.lowest_index = forest.index + batch.rows;

  const auto slots_for = [](int64_t size, int most) {
    return greater(1 << ceil_log2(lesser<int64_t>(size, most)), kWarpSize);
  };
  const int slots = slots_for(batch.longest, kChunk);
  const Grid grid{Blocks{kChunkBits}.count(batch),
                  slots_for(ceil_div(batch.rows, batch.clouds), kMostThreads),
                  int(slots * sizeof(uint32_t) + slots / kWarpSize * sizeof(Cut<T>))};
  launch(device, grid, leaves_kernel<T>, clouds, sort_into_chunks(device, clouds), forest);
  for (int level = 1; level <= top; ++level) {
    launch(device, warp_for_each(boxes_of_level(level).count(batch)), boxes_kernel<T>, forest, dims,
           level);
  }
  return forest;
}

template Forest<float> build_forest(const Cuda&, const Clouds<float>&);
template Forest<double> build_forest(const Cuda&, const Clouds<double>&);

}  // namespace gtsops::cuda
