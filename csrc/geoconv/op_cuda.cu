// A warp a centre, in tree order, so that a block's warps read the same rows from the L1 cache.
// For each leaf the lanes weigh a candidate each, and queue those in range. Teams of lanes then
// take a pair each, with the lanes over channels.
#include "common/cuda/pack.cuh"
#include "geoconv/op.h"
#include "index/tree_cuda.cuh"

namespace gtsops::cuda {
namespace {

constexpr int kMostLayers = 65535;  // CUDA's limit on gridDim.y.

template <class T>
struct alignas(16) Pair {
  T value[3];
  int32_t index;
};

// What the three kernels share.
template <class T>
struct Plan {
  Forest<T> forest;
  Weighting<T> weighting;
  Teams teams;
  int64_t columns;  // Packs in a row.
};

// `describe(e)` turns a pair's offset, in place, into what `consume(pair)` needs.
template <class T, class Describe, class Consume>
struct PairProbe {
  const Plan<T>& plan;
  const Point<T, ThreeDims> centre;
  Describe describe;
  Consume consume;

  GTSOPS_DEVICE Key<T> limit() const { return Key<T>::of(plan.weighting.sq_reach(), kNoPoint); }
  GTSOPS_DEVICE Key<T> bound(const Box<T>& box) const {
    return Key<T>::of(sq_gap(box, centre, ThreeDims{}), *box.lowest_index);
  }

  GTSOPS_DEVICE void visit(bool real, const Strided<T>& point, int32_t index) {
    Pair<T>* const queue = shared_memory<Pair<T>>() + warp_id() * kWarpSize;
    Pair<T> pair{{}, index};
#pragma unroll
    for (int a = 0; a < 3; ++a) pair.value[a] = point[a] - centre[a];
    const bool in_range = real && plan.weighting.in_range(pair.value);
    const unsigned found = ballot(in_range);
    if (in_range) {
      describe(pair.value);
      queue[lanes_before_mine(found)] = pair;
    }
    sync_warp();
#pragma unroll 2
    for (int i = plan.teams.mine(); i < __popc(found); i += plan.teams.count()) consume(queue[i]);
    sync_warp();
  }
};

template <class T>
struct Centre {
  Span span;
  int64_t row;

  GTSOPS_DEVICE explicit Centre(const Forest<T>& forest)
      : span(forest.batch.span_of_row(warp_item())), row(forest.row_in_order(span, warp_item())) {}

  template <class Describe, class Consume>
  GTSOPS_DEVICE void for_each_pair(const Clouds<T>& clouds, const Plan<T>& plan, Describe describe,
                                   Consume consume) const {
    if (!takes_part(clouds, span, row, 3)) return;
    PairProbe<T, Describe, Consume> probe{plan, Point<T, ThreeDims>(clouds.points[row]), describe,
                                          consume};
    traverse(plan.forest, span, probe);
  }
};

// Replaces an offset by w c for each axis, with the sign bit set on the negative half-axis, and
// returns w.
template <class T>
GTSOPS_DEVICE T to_signed_weights(const Weighting<T>& weighting, T (&e)[3], T direction) {
  const auto terms = weighting.terms(e);
#pragma unroll
  for (int a = 0; a < 3; ++a) {
    const T weight = fabs(terms.weight * terms.share[a]);
    e[a] = e[a] * direction < 0 ? -weight : weight;
  }
  return terms.weight;
}

template <class T>
GTSOPS_DEVICE int sign_bit(T value) {
  return int(bit_cast<BitsOf<T>>(value) >> (8 * sizeof(T) - 1));
}

// Calls `function(column, writes)` for this block's layer of columns. A lane past the last column
// repeats it, so that the inner loop has no test.
template <class T, class Function>
GTSOPS_DEVICE void for_each_column(const Plan<T>& plan, Function function) {
  const int width = plan.teams.width();
  for (int64_t first = blockIdx.y * width; first < plan.columns; first += gridDim.y * width) {
    const int64_t column = first + plan.teams.member();
    function(lesser(column, plan.columns - 1), column < plan.columns && plan.teams.mine() == 0);
  }
}

template <class T, int Width>
GTSOPS_KERNEL aggregate_kernel(const GeoConv<T> op, const Plan<T> plan) {
  if (warp_item() >= op.clouds.batch.rows) return;
  const Centre<T> centre(plan.forest);
  for_each_column(plan, [&](int64_t column, bool writes) {
    const auto* const features = packs<Width>(op.features[centre.span.start * kHalfAxes]) + column;
    Pack<T, Width> sum{};
    T total = 0;
    centre.for_each_pair(
        op.clouds, plan, [&](T(&e)[3]) { total += to_signed_weights(plan.weighting, e, T(1)); },
        [&](const Pair<T> pair) {
#pragma unroll
          for (int a = 0; a < 3; ++a) {
            const int64_t slice = int64_t{pair.index} * kHalfAxes + 2 * a + sign_bit(pair.value[a]);
            sum.add(fabs(pair.value[a]), features[slice * plan.columns]);
          }
        });
    const T inverse_total = plan.weighting.inverse_total(warp_sum(total));
    sum = sum.summed_over(plan.teams, inverse_total);
    if (writes) packs<Width>(op.out[centre.row])[column] = sum;
    if (writes && column == 0) op.inverse_total.data[centre.row] = inverse_total;
  });
}

template <class T, int Width>
GTSOPS_KERNEL feature_gradient_kernel(const GeoConvFeatureGradient<T> op, const Plan<T> plan) {
  if (warp_item() >= op.clouds.batch.rows) return;
  const Centre<T> centre(plan.forest);
  for_each_column(plan, [&](int64_t column, bool writes) {
    const auto* const grad_sums = packs<Width>(op.grad_sum[centre.span.start]) + column;
    Pack<T, Width> sums[kHalfAxes] = {};
    centre.for_each_pair(
        op.clouds, plan, [&](T(&e)[3]) { to_signed_weights(plan.weighting, e, T(-1)); },
        [&](const Pair<T> pair) {
          const Pack<T, Width> grad_sum = grad_sums[pair.index * plan.columns];
#pragma unroll
          for (int side = 0; side < kHalfAxes; ++side) {
            const T weight = pair.value[side / 2];
            if (sign_bit(weight) == side % 2) sums[side].add(fabs(weight), grad_sum);
          }
        });
#pragma unroll
    for (int side = 0; side < kHalfAxes; ++side) {
      const Pack<T, Width> sum = sums[side].summed_over(plan.teams, 1);
      if (writes) packs<Width>(op.grad_features[centre.row * kHalfAxes + side])[column] = sum;
    }
  });
}

// The gradient is linear in the products, so each lane adds that of its own channels.
template <class T, int Width>
GTSOPS_KERNEL point_gradient_kernel(const GeoConvPointGradient<T> op, const Plan<T> plan) {
  if (warp_item() >= op.clouds.batch.rows) return;
  const Centre<T> centre(plan.forest);
  const auto partial_dot = [&](int64_t grad_row, int64_t feature_row, int side) {
    T sum = 0;
    for (int64_t column = plan.teams.member(); column < plan.columns;
         column += plan.teams.width()) {
      const Pack<T, Width> a = packs<Width>(op.grad_sum[grad_row])[column];
      const Pack<T, Width> b = packs<Width>(op.features[feature_row * kHalfAxes + side])[column];
#pragma unroll
      for (int i = 0; i < Width; ++i) sum = fma(a.channel[i], b.channel[i], sum);
    }
    return sum;
  };
  T gradient[3] = {};
  centre.for_each_pair(
      op.clouds, plan, [](T(&)[3]) {},
      [&](const Pair<T> pair) {
        const int64_t other = centre.span.start + pair.index;
        T products[3];
#pragma unroll
        for (int a = 0; a < 3; ++a) {
          products[a] = partial_dot(centre.row, other, half_axis(a, pair.value[a])) +
                        partial_dot(other, centre.row, half_axis(a, -pair.value[a]));
        }
        const T grad_totals = op.grad_total.data[centre.row] + op.grad_total.data[other];
        plan.weighting.add_point_gradient(pair.value, products,
                                          plan.teams.member() == 0 ? grad_totals : 0, gradient);
      });
#pragma unroll
  for (int a = 0; a < 3; ++a) {
    const T total = warp_sum(gradient[a]);
    if (lane_id() == 0) op.grad_points[centre.row][a] = total;
  }
}

// Takes the kernel with 16-byte packs if every row of both tensors starts on such a boundary.
// `layered` spreads the channels over layers of blocks; otherwise narrow teams loop over them.
template <class T, class Op, class Kernel, class First, class Second>
void launch_for_centres(const Cuda& device, const Op& op, Kernel wide, Kernel narrow,
                        const View<First>& first, const View<Second>& second, bool layered) {
  const bool aligned = has_wide_packs(first, second);
  const int64_t columns = aligned ? first.width / kWide<T> : first.width;
  const Teams teams(layered ? columns : ceil_div(columns, 4));
  const int layers = layered ? int(lesser<int64_t>(ceil_div(columns, kWarpSize), kMostLayers)) : 1;
  launch(device, warp_for_each(op.clouds.batch.rows, kWarpSize * sizeof(Pair<T>), layers),
         aligned ? wide : narrow, op,
         Plan<T>{build_forest(device, op.clouds), Weighting<T>(op), teams, columns});
}

}  // namespace
}  // namespace gtsops::cuda

namespace gtsops {

template <class T>
void run(const GeoConv<T>& op, const Cuda& device) {
  using namespace cuda;
  launch_for_centres<T>(device, op, aggregate_kernel<T, kWide<T>>, aggregate_kernel<T, 1>,
                        op.features, op.out, true);
}

template <class T>
void run(const GeoConvFeatureGradient<T>& op, const Cuda& device) {
  using namespace cuda;
  launch_for_centres<T>(device, op, feature_gradient_kernel<T, kWide<T>>,
                        feature_gradient_kernel<T, 1>, op.grad_sum, op.grad_features, true);
}

template <class T>
void run(const GeoConvPointGradient<T>& op, const Cuda& device) {
  using namespace cuda;
  launch_for_centres<T>(device, op, point_gradient_kernel<T, kWide<T>>, point_gradient_kernel<T, 1>,
                        op.features, op.grad_sum, false);
}

GTSOPS_INSTANTIATE_CUDA(GeoConv<float>);
GTSOPS_INSTANTIATE_CUDA(GeoConv<double>);
GTSOPS_INSTANTIATE_CUDA(GeoConvFeatureGradient<float>);
GTSOPS_INSTANTIATE_CUDA(GeoConvFeatureGradient<double>);
GTSOPS_INSTANTIATE_CUDA(GeoConvPointGradient<float>);
GTSOPS_INSTANTIATE_CUDA(GeoConvPointGradient<double>);

}  // namespace gtsops
