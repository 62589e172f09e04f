// A warp multiplies 16 queries by their whole cloud twice: for thresholds, and then for the lists.
// That costs less than storing the scores. With too few queries to fill a GPU, the warps of a block
// take the same 16, and share the cloud.
#include "common/cuda/mma.cuh"
#include "screen/screen_cuda.cuh"

namespace gtsops::cuda {
namespace {

constexpr int kQueryBits = 4, kQueries = 1 << kQueryBits;
constexpr int kProducts = 8;  // Side by side, 8 points each.
constexpr int kColumns = 8 * kProducts;
constexpr int kAxesAtOnce = 16;
constexpr int kRanksPerSet = kColumns / 2;
constexpr int kWarpsToFillAGpu = 1024;
constexpr int kMostPointsUnshared = 2 * kColumns;  // Half of the sharers would have no tile.
// Left alone, the screen takes registers that fit only two blocks. At four it would spill.
constexpr int kBlocksPerMultiprocessor = 3;

struct alignas(16) Four {
  float at[4];
};

struct Rounded {
  View<float> values;  // Zeros fill each row up to a multiple of kAxesAtOnce.
  Norm* norms;
};

template <class T>
GTSOPS_KERNEL centre_kernel(const Clouds<T> clouds, T* centres) {
  const int64_t cloud = thread_item() / clouds.dims(), axis = thread_item() % clouds.dims();
  if (cloud >= clouds.batch.clouds) return;
  centres[thread_item()] = centre_along(axis, clouds.points, clouds.batch.span(cloud));
}

template <class T>
GTSOPS_KERNEL round_kernel(const Clouds<T> clouds, const T* centres, const Margins margins,
                           const Rounded out) {
  const int64_t row = warp_item();
  if (row >= clouds.batch.rows) return;
  const int dims = clouds.dims();
  const T* const centre = centres + clouds.batch.span_of_row(row).cloud * dims;
  const auto centred = [&](int axis) { return float(clouds.points[row][axis] - centre[axis]); };
  float rough = 0, sq_norm = 0;
  bool finite = true;
  for (int axis = lane_id(); axis < dims; axis += kWarpSize) {
    rough += centred(axis) * centred(axis);
    finite &= all_finite(&clouds.points[row][axis], 1);
  }
  const bool tame = Norm::is_tame(warp_sum(rough));
  for (int axis = lane_id(); axis < out.values.width; axis += kWarpSize) {
    const float value = out.values[row][axis] = tame && axis < dims ? to_tf32(centred(axis)) : 0;
    sq_norm += value * value;
  }
  sq_norm = warp_sum(sq_norm);
  const Norm norm = ballot(!finite) ? Norm::absent() : tame ? margins.of(sq_norm) : Norm::wild();
  if (lane_id() == 0) out.norms[row] = norm;
}

struct Screening {
  Batch clouds, queries;
  Rounded points, centres;
  Margins margins;
  int32_t sets, rank;  // Each set is every `sets`-th point, and vouches for `rank` of the nearest.
  int32_t room;
  int32_t *sizes, *lists;
};

// Calls `function(half, slot, index, low score, high score)` on a lane's pairs among the points
// `first`, `first + step` and so on. `half` picks its query, and `slot` is its column of the tile.
// `Sharers` warps take the tiles in turn.
template <int Sharers, class Function>
GTSOPS_DEVICE void for_each_score(const Screening& op, const Span& span, const int64_t (&rows)[2],
                                  int32_t first, int32_t step, Function function) {
  const auto quad_of = [](const View<float>& values, int64_t row) {
    return reinterpret_cast<const Four*>(values[row]) + mma_quad();
  };
  // Counted within the set, so that all the hot loop's numbers are 32-bit.
  const int32_t count = first < span.size ? (span.size - first - 1) / step + 1 : 0;
  const View<float> points{op.points.values[span.start], span.size, op.points.values.width};
  const Norm* const norms = op.points.norms + span.start;
  for (int32_t tile = warp_id() % Sharers * kColumns; tile < count; tile += Sharers * kColumns) {
    float dots[kProducts][4] = {};
    // Axes may be summed in any order, so each lane loads four in a row.
#pragma unroll 1
    for (int i = 0; i < op.points.values.width / 4; i += kAxesAtOnce / 4) {
      const Four upper = quad_of(op.centres.values, rows[0])[i];
      const Four lower = quad_of(op.centres.values, rows[1])[i];
#pragma unroll
      for (int p = 0; p < kProducts; ++p) {
        const Four b =
            quad_of(points, first + lesser(tile + 8 * p + mma_row(), count - 1) * step)[i];
        add_product(dots[p], {upper.at[0], lower.at[0], upper.at[1], lower.at[1]},
                    {b.at[0], b.at[1]});
        add_product(dots[p], {upper.at[2], lower.at[2], upper.at[3], lower.at[3]},
                    {b.at[2], b.at[3]});
      }
    }
#pragma unroll
    for (int slot = 0; slot < 2 * kProducts; ++slot) {
      const int32_t number = tile + slot / 2 * 8 + 2 * mma_quad() + slot % 2;
      const int32_t index = first + lesser(number, count - 1) * step;
      Norm norm = norms[index];
      if (number >= count) norm = Norm::absent();
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const float low = fma(-2.0f, dots[slot / 2][2 * half + slot % 2], norm.low);
        function(half, slot, index, low, low + norm.width);
      }
    }
  }
}

// The value of a rank among the 64 that a quad of lanes holds, or one a little above it.
GTSOPS_DEVICE float bound_of_rank(const float (&values)[2 * kProducts], int rank) {
  const auto over_quad = [](auto value, auto combine) {
    value = combine(value, shuffle_xor(value, 1));
    return combine(value, shuffle_xor(value, 2));
  };
  // Bisection that moves each end to a value, so every step rules at least one out.
  const auto least = [](float a, float b) { return lesser(a, b); };
  const auto most = [](float a, float b) { return greater(a, b); };
  float low = kInfinity<float>, high = -kInfinity<float>;
  int finite = 0;
#pragma unroll
  for (const float value : values) {
    low = lesser(value, low);
    high = value < kInfinity<float> ? greater(value, high) : high;
    finite += value < kInfinity<float>;
  }
  const auto add = [](int a, int b) { return a + b; };
  low = over_quad(low, least), high = over_quad(high, most), finite = over_quad(finite, add);
  while (ballot(low < high)) {
    const float mean = low / 2 + high / 2, middle = mean < high ? greater(mean, low) : low;
    float below = low, above = high;
    int count = 0;
#pragma unroll
    for (const float value : values) {
      count += value <= middle;
      value <= middle ? below = greater(value, below) : above = lesser(value, above);
    }
    below = over_quad(below, most), above = over_quad(above, least), count = over_quad(count, add);
    if (count >= rank) high = below;
    if (count <= rank) low = count == rank ? below : above;
  }
  return finite < rank ? kInfinity<float> : high;
}

struct Shared {
  int32_t sizes[kWarpsPerBlock][kQueries];
  float minima[kWarpsPerBlock][2 * kProducts][kWarpSize];  // Only if the warps share a cloud.
};

// Leaves each warp of the block with the least of all theirs.
GTSOPS_DEVICE void pool_minima(float (&minima)[2 * kProducts]) {
  auto& all = shared_memory<Shared>()->minima;
  __syncthreads();
#pragma unroll
  for (int slot = 0; slot < 2 * kProducts; ++slot) all[warp_id()][slot][lane_id()] = minima[slot];
  __syncthreads();
#pragma unroll
  for (int slot = 0; slot < 2 * kProducts; ++slot) {
    for (const auto& other : all) minima[slot] = lesser(other[slot][lane_id()], minima[slot]);
  }
}

template <int Sharers>
__global__ void __launch_bounds__(kBlockSize, kBlocksPerMultiprocessor)
    screen_kernel(const Screening op) {
  const Blocks blocks{kQueryBits};
  const int64_t item = warp_item() / Sharers;
  if (item >= blocks.count(op.queries)) return;
  const Span own = blocks.span_of(op.queries, item);
  const Span span = op.clouds.span(own.cloud);
  const int64_t first = blocks.first_position(own, item);
  if (first >= own.size) return;
  const int64_t last = own.start + own.size - 1, upper = own.start + first + mma_row();
  const int64_t rows[2] = {lesser(upper, last), lesser(upper + 8, last)};

  float thresholds[2] = {-kInfinity<float>, -kInfinity<float>};
  for (int32_t set = 0; set < op.sets; ++set) {
    float minima[2][2 * kProducts];
#pragma unroll
    for (int slot = 0; slot < 2 * kProducts; ++slot)
      minima[0][slot] = minima[1][slot] = kInfinity<float>;
    for_each_score<Sharers>(op, span, rows, set, op.sets,
                            [&](int half, int slot, int32_t, float, float high) {
                              minima[half][slot] = lesser(high, minima[half][slot]);
                            });
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      if constexpr (Sharers > 1) pool_minima(minima[half]);
      thresholds[half] = greater(bound_of_rank(minima[half], op.rank), thresholds[half]);
    }
  }
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    thresholds[half] = upper + 8 * half > last
                           ? kNaN<float>
                           : op.margins.threshold(thresholds[half], op.centres.norms[rows[half]]);
  }

  const auto meet = [] { Sharers > 1 ? __syncthreads() : sync_warp(); };
  const bool keeps_count = lane_id() < kQueries && warp_id() % Sharers == 0;
  int32_t* const sizes = shared_memory<Shared>()->sizes[warp_id() / Sharers];
  if (keeps_count) sizes[lane_id()] = 0;
  meet();
  for_each_score<Sharers>(op, span, rows, 0, 1,
                          [&](int half, int, int32_t index, float low, float) {
                            if (!(low <= thresholds[half])) return;
                            const int32_t place = atomicAdd(sizes + mma_row() + 8 * half, 1);
                            if (place < op.room) op.lists[rows[half] * op.room + place] = index;
                          });
  meet();
  if (keeps_count && first + lane_id() < own.size) {
    op.sizes[own.start + first + lane_id()] = sizes[lane_id()];
  }
}

}  // namespace

template <class T>
Shortlists<T> screen(const Cuda& device, const Clouds<T>& clouds, const Clouds<T>& queries,
                     bool self_query, int64_t count) {
  assert_valid(device, clouds.batch);
  const int dims = clouds.dims();
  T* const centres = device.allocate<T>(clouds.batch.clouds * dims);
  launch(device, thread_for_each(clouds.batch.clouds * dims), centre_kernel<T>, clouds, centres);

  const Margins margins(dims, kTf32Error + 0x1p-20f, kMmaSumError);
  const auto round = [&](const Clouds<T>& given) {
    const int64_t rows = given.batch.rows, width = round_up(dims, kAxesAtOnce);
    const Rounded rounded{{device.allocate<float>(rows * width), rows, width, -1},
                          device.allocate<Norm>(rows)};
    launch(device, warp_for_each(rows), round_kernel<T>, given, centres, margins, rounded);
    return rounded;
  };
  const Rounded points = round(clouds);

  count = greater<int64_t>(lesser(count, clouds.batch.longest), 1);
  const int32_t sets = int32_t(ceil_div(count, kRanksPerSet));
  const int32_t room = int32_t(lesser(3 * count + kColumns, clouds.batch.longest));
  const Screening op{clouds.batch,
                     queries.batch,
                     points,
                     self_query ? points : round(queries),
                     margins,
                     sets,
                     int32_t(ceil_div(count, sets)),
                     room,
                     device.allocate<int32_t>(queries.batch.rows),
                     device.allocate<int32_t>(queries.batch.rows * room)};
  const int64_t items = Blocks{kQueryBits}.count(queries.batch);
  if (items < kWarpsToFillAGpu && clouds.batch.longest > kMostPointsUnshared) {
    launch(device, {items, kBlockSize, sizeof(Shared)}, screen_kernel<kWarpsPerBlock>, op);
  } else {
    launch(device, warp_for_each(items, kQueries * sizeof(int32_t)), screen_kernel<1>, op);
  }
  return {clouds.points, room, op.sizes, op.lists};
}

template Shortlists<float> screen(const Cuda&, const Clouds<float>&, const Clouds<float>&, bool,
                                  int64_t);
template Shortlists<double> screen(const Cuda&, const Clouds<double>&, const Clouds<double>&, bool,
                                   int64_t);

}  // namespace gtsops::cuda
