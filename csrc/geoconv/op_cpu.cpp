#include "geoconv/products_cpu.h"

namespace gtsops::GTSOPS_LEVEL {
namespace {

// With a point's six slices as one row.
template <class T>
View<T> by_point(const View<T>& slices) {
  return {slices.data, slices.rows / kHalfAxes, slices.width * kHalfAxes};
}

template <class T>
void aggregate(const GeoConv<T>& op, int threads) {
  const Weighting<T> weighting(op);
  const int64_t channels = op.out.width;
  prefer_huge_pages(op.out);
  const auto clear = [&](int64_t row) {
    std::fill_n(op.out[row], channels, T(0));
    op.inverse_total.data[row] = 0;
  };
  for_each_tile(op.clouds, weighting, by_point(op.features), threads, clear, [&] {
    TileProducts<T, false> products(weighting, op.features, op.out);
    return [&, products = std::move(products)](const Tile<T>& tile) mutable {
      products.add(tile);
      for (int centre = 0; tile.last && centre < tile.centres; ++centre) {
        const T inverse = weighting.inverse_total(products.total(centre));
        op.inverse_total.data[tile.row[centre]] = inverse;
        T* const out = op.out[tile.row[centre]];
        for (int64_t channel = 0; channel < channels; ++channel) out[channel] *= inverse;
      }
    };
  });
}

template <class T>
void feature_gradient(const GeoConvFeatureGradient<T>& op, int threads) {
  const Weighting<T> weighting(op);
  const int64_t channels = op.grad_sum.width;
  prefer_huge_pages(op.grad_features);
  const auto clear = [&](int64_t row) {
    std::fill_n(op.grad_features[row * kHalfAxes], kHalfAxes * channels, T(0));
  };
  for_each_tile(op.clouds, weighting, op.grad_sum, threads, clear, [&] {
    TileProducts<T, true> products(weighting, op.grad_sum, op.grad_features);
    return [products = std::move(products)](const Tile<T>& tile) mutable { products.add(tile); };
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
  const auto add_pair = [&](int64_t row, int64_t other, const T(&e)[3], T(&gradient)[3]) {
    T products[3];
    GTSOPS_UNROLL for (int a = 0; a < 3; ++a) {
      products[a] = two_dots(op.grad_sum[row], op.features[other * kHalfAxes + half_axis(a, e[a])],
                             op.grad_sum[other], op.features[row * kHalfAxes + half_axis(a, -e[a])],
                             op.grad_sum.width);
    }
    const T grad_totals = op.grad_total.data[row] + op.grad_total.data[other];
    weighting.add_point_gradient(e, products, grad_totals, gradient);
  };
  const auto clear = [&](int64_t row) { std::fill_n(op.grad_points[row], 3, T(0)); };
  for_each_tile(op.clouds, weighting, by_point(op.features), threads, clear, [&] {
    return [&](const Tile<T>& tile) {
      for (int centre = 0; centre < tile.centres; ++centre) {
        T gradient[3] = {};
        for (int first = 0; first < tile.candidates; first += kLanes) {
          Vec<T> e[3];
          tile.offsets(centre, first, e);
          for_each_lane(weighting.in_range(e), [&](int lane) {
            add_pair(tile.row[centre], tile.start + tile.index[first + lane],
                     {e[0][lane], e[1][lane], e[2][lane]}, gradient);
          });
        }
        if (tile.first) clear(tile.row[centre]);
        for (int a = 0; a < 3; ++a) op.grad_points[tile.row[centre]][a] += gradient[a];
      }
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
