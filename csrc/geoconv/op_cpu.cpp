// A centre's pairs become a list of (weight, row) for each half-axis. The output and the gradient
// of the features are then both weighted sums of rows, with the lanes over channels.
#include "geoconv/pairs_cpu.h"

namespace gtsops::GTSOPS_LEVEL {
namespace {

constexpr int kLeavesPerTask = 4;

template <class T>
struct WeightedRows {
  T weight[kTileRoom];
  int32_t index[kTileRoom];
  int count;
};

// Adds to Registers registers of channels, or overwrites them. Successive rows go to separate sums
// while there are too few registers to hide the latency of multiply-add.
template <int Registers, int Bytes, class T>
GTSOPS_INLINE void add_rows_to_registers(const WeightedRows<T>& list, const T* rows, int64_t stride,
                                         bool overwrite, T* out) {
  using R = Register<T, Bytes>;
  constexpr int kWays = std::min(4, 8 / Registers);
  typename R::Raw sums[kWays][Registers] = {};
  const auto add = [&](int way, int i) __attribute__((always_inline)) {
    const T* row = rows + list.index[i] * stride;
    const auto weight = R::splat(list.weight[i]);
  GTSOPS_UNROLL for (int r = 0; r < Registers; ++r) {
      sums[way][r] = R::multiply_add(weight, R::load(row + r * R::kWidth), sums[way][r]);
    }
  };
  int i = 0;
  for (; i + kWays <= list.count; i += kWays) {
    GTSOPS_UNROLL for (int way = 0; way < kWays; ++way) add(way, i + way);
  }
  for (; i < list.count; ++i) add(0, i);
  GTSOPS_UNROLL for (int r = 0; r < Registers; ++r) {
    GTSOPS_UNROLL for (int way = 1; way < kWays; ++way) sums[0][r] += sums[way][r];
    T* const part = out + r * R::kWidth;
    R::store(part, overwrite ? sums[0][r] : sums[0][r] + R::load(part));
  }
}

// Covers the channels with blocks of halving width, down to a single one.
template <int BlockBytes = 8 * kRegisterBytes, class T>
GTSOPS_INLINE void add_rows(const WeightedRows<T>& list, const T* rows, int64_t stride,
                            int64_t channels, bool overwrite, T* out) {
  constexpr int kBytes = std::min(BlockBytes, kRegisterBytes), kChannels = BlockBytes / sizeof(T);
  for (; channels >= kChannels; channels -= kChannels, rows += kChannels, out += kChannels) {
    add_rows_to_registers<BlockBytes / kBytes, kBytes>(list, rows, stride, overwrite, out);
  }
  if constexpr (kChannels > 1) {
    if (channels) add_rows<BlockBytes / 2>(list, rows, stride, channels, overwrite, out);
  }
}

// The lists of a leaf of centres, for one tile.
template <class T>
class HalfAxisLists {
 public:
  HalfAxisLists() : lists_(kLanes * kHalfAxes) {}

  // Returns the sum of the pairs' weights. In the backward pass the centre is the neighbour.
  template <bool Reversed>
  GTSOPS_INLINE T fill(int lane, const Pairs<T>& pairs, const Weighting<T> weighting) {
    WeightedRows<T>* const lists = &lists_[lane * kHalfAxes];
    int counts[kHalfAxes] = {};
    Vec<T> total(0);
    for (int i = 0; i < pairs.count; i += kLanes) {
      const Mask real = first_lanes(pairs.count - i);
      const Vec<T> e[3] = {Vec<T>::load(pairs.offset[0] + i), Vec<T>::load(pairs.offset[1] + i),
                           Vec<T>::load(pairs.offset[2] + i)};
      const Indices index = Indices::load(pairs.index + i);
      const auto terms = weighting.terms(e);
      total = select(real, total + terms.weight, total);
      GTSOPS_UNROLL for (int side = 0; side < kHalfAxes; ++side) {
        const Mask negative = Reversed ? e[side / 2] > T(0) : e[side / 2] < T(0);
        const Mask chosen = real & (side % 2 ? negative : ~negative);
        WeightedRows<T>& list = lists[side];
        (terms.weight * terms.share[side / 2]).compress(chosen, list.weight + counts[side]);
        counts[side] = int(index.compress(chosen, list.index + counts[side]) - list.index);
      }
    }
    GTSOPS_UNROLL for (int side = 0; side < kHalfAxes; ++side) lists[side].count = counts[side];
    return total.sum();
  }

  const WeightedRows<T>& of(int lane, int side) const { return lists_[lane * kHalfAxes + side]; }

 private:
  Buffer<WeightedRows<T>> lists_;
};

template <class T>
void aggregate(const GeoConv<T>& op, int threads) {
  const Weighting<T> weighting(op);
  const int64_t channels = op.out.width;
  const Forest<T> forest(op.clouds, threads);
  prefer_huge_pages(op.out);
  forest.for_each_absent_row([&](int64_t row) {
    std::fill_n(op.out[row], channels, T(0));
    op.inverse_total.data[row] = 0;
  });
  forest.for_each_leaf(threads, kLeavesPerTask, [&] {
    return [&, finder = PairFinder<T>(weighting), lists = HalfAxisLists<T>()](
               const Tree<T>& tree, int32_t number) mutable {
      const Leaf<T> leaf = tree.leaf(number);
      const int centres = count_lanes(leaf.occupied());
      const auto row = [&](int lane) { return tree.span.start + leaf.index[lane]; };
      T totals[kLanes] = {};
      bool first = true;
      finder.for_each_tile(tree, number, [&] {
        for (int lane = 0; lane < centres; ++lane) {
          totals[lane] += lists.template fill<false>(lane, finder.pairs(tree, lane), weighting);
        }
        // One half-axis at a time, so that the centres find each other's rows in the L1 cache.
        for (int side = 0; side < kHalfAxes; ++side, first = false) {
          for (int lane = 0; lane < centres; ++lane) {
            add_rows(lists.of(lane, side), op.features[tree.span.start * kHalfAxes + side],
                     kHalfAxes * channels, channels, first, op.out[row(lane)]);
          }
        }
      });
      for (int lane = 0; lane < centres; ++lane) {
        const T inverse = op.inverse_total.data[row(lane)] = weighting.inverse_total(totals[lane]);
        T* const out = op.out[row(lane)];
        for (int64_t channel = 0; channel < channels; ++channel) out[channel] *= inverse;
      }
    };
  });
}

template <class T>
void feature_gradient(const GeoConvFeatureGradient<T>& op, int threads) {
  const Weighting<T> weighting(op);
  const int64_t channels = op.grad_sum.width;
  const Forest<T> forest(op.clouds, threads);
  prefer_huge_pages(op.grad_features);
  forest.for_each_absent_row([&](int64_t row) {
    std::fill_n(op.grad_features[row * kHalfAxes], kHalfAxes * channels, T(0));
  });
  forest.for_each_leaf(threads, kLeavesPerTask, [&] {
    return [&, finder = PairFinder<T>(weighting), lists = HalfAxisLists<T>()](
               const Tree<T>& tree, int32_t number) mutable {
      const Leaf<T> leaf = tree.leaf(number);
      bool first = true;
      finder.for_each_tile(tree, number, [&] {
        for_each_lane(leaf.occupied(), [&](int lane) {
          const int64_t row = tree.span.start + leaf.index[lane];
          lists.template fill<true>(0, finder.pairs(tree, lane), weighting);
          for (int side = 0; side < kHalfAxes; ++side) {
            add_rows(lists.of(0, side), op.grad_sum[tree.span.start], channels, channels, first,
                     op.grad_features[row * kHalfAxes + side]);
          }
        });
        first = false;
      });
    };
  });
}

// a . b + c . d
template <class T>
GTSOPS_INLINE T two_dots(const T* a, const T* b, const T* c, const T* d, int64_t count) {
  Vec<T> first(0), second(0);
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    first = multiply_add(Vec<T>::load(a + i), Vec<T>::load(b + i), first);
    second = multiply_add(Vec<T>::load(c + i), Vec<T>::load(d + i), second);
  }
  T sum = (first + second).sum();
  for (; i < count; ++i) sum += a[i] * b[i] + c[i] * d[i];
  return sum;
}

template <class T>
void point_gradient(const GeoConvPointGradient<T>& op, int threads) {
  const Weighting<T> weighting(op);
  const Forest<T> forest(op.clouds, threads);
  std::fill_n(op.grad_points.data, op.grad_points.rows * 3, T(0));
  const auto add_pairs = [&](int64_t start, int64_t row, const Pairs<T>& pairs) {
    T gradient[3] = {};
    for (int i = 0; i < pairs.count; ++i) {
      const int64_t other = start + pairs.index[i];
      const T e[3] = {pairs.offset[0][i], pairs.offset[1][i], pairs.offset[2][i]};
      T products[3];
      GTSOPS_UNROLL for (int a = 0; a < 3; ++a) {
        products[a] = two_dots(op.grad_sum[row], op.features[other * kHalfAxes + half_axis(a, e[a])],
                               op.grad_sum[other], op.features[row * kHalfAxes + half_axis(a, -e[a])],
                               op.grad_sum.width);
      }
      weighting.add_point_gradient(e, products, op.grad_total.data[row] + op.grad_total.data[other],
                                   gradient);
    }
    for (int a = 0; a < 3; ++a) op.grad_points[row][a] += gradient[a];
  };
  forest.for_each_leaf(threads, kLeavesPerTask, [&] {
    return [&, finder = PairFinder<T>(weighting)](const Tree<T>& tree, int32_t number) mutable {
      const Leaf<T> leaf = tree.leaf(number);
      finder.for_each_tile(tree, number, [&] {
        for_each_lane(leaf.occupied(), [&](int lane) {
          add_pairs(tree.span.start, tree.span.start + leaf.index[lane], finder.pairs(tree, lane));
        });
      });
    };
  });
}

}  // namespace
}  // namespace gtsops::GTSOPS_LEVEL

namespace gtsops {

template <class T, CpuLevel Level>
void run(const GeoConv<T>& op, Cpu<Level> cpu) {
  GTSOPS_LEVEL::aggregate(op, cpu.threads);
}

template <class T, CpuLevel Level>
void run(const GeoConvFeatureGradient<T>& op, Cpu<Level> cpu) {
  GTSOPS_LEVEL::feature_gradient(op, cpu.threads);
}

template <class T, CpuLevel Level>
void run(const GeoConvPointGradient<T>& op, Cpu<Level> cpu) {
  GTSOPS_LEVEL::point_gradient(op, cpu.threads);
}

GTSOPS_INSTANTIATE_CPU(GeoConv<float>);
GTSOPS_INSTANTIATE_CPU(GeoConv<double>);
GTSOPS_INSTANTIATE_CPU(GeoConvFeatureGradient<float>);
GTSOPS_INSTANTIATE_CPU(GeoConvFeatureGradient<double>);
GTSOPS_INSTANTIATE_CPU(GeoConvPointGradient<float>);
GTSOPS_INSTANTIATE_CPU(GeoConvPointGradient<double>);

}  // namespace gtsops
