#include "reduce/row_cpu.h"

namespace gtsops::GTSOPS_LEVEL {
namespace {

// Calls `function(weighted, reduction)` with both as constants. A mean counts as a sum.
template <class T, class Function>
void with_constants(const Terms<T>& terms, Function function) {
  const auto with_reduction = [&](auto weighted) {
    if (terms.reduction == kMax) return function(weighted, std::integral_constant<int, kMax>{});
    if (terms.reduction == kMin) return function(weighted, std::integral_constant<int, kMin>{});
    function(weighted, std::integral_constant<int, kSum>{});
  };
  terms.weighted() ? with_reduction(std::true_type{}) : with_reduction(std::false_type{});
}

template <bool Weighted, int Kind, class T>
void reduce(const Reduce<T>& op, int threads) {
  const int64_t channels = op.out.width;
  for_each_query(op.features.batch, op.queries, op.index.width * channels, threads, [&] {
    return [&, row = Row<T, Weighted>(op)](const Span& cloud, int64_t query, bool real) mutable {
      T* const out = op.out[query];
      if (!real || !row.load(cloud, query)) return void(std::fill_n(out, channels, T(0)));
      for_each_block<T>(0, channels, [&](auto block) {
        if constexpr (Kind == kSum) {
          row.sum(block, out);
        } else {
          row.template extreme<Kind == kMax>(block, out);
        }
      });
    };
  });
}

// Adds a block of one row's gradient to the rows of its neighbours.
template <int Kind, class T, bool Weighted, class B>
GTSOPS_INLINE void scatter(const Row<T, Weighted>& row, B block, const T* grad_out,
                           T* grad_features) {
  if constexpr (Kind == kSum) {
    typename B::Raw shares[B::kRegisters];
    GTSOPS_UNROLL for (int r = 0; r < B::kRegisters; ++r) shares[r] =
        block.load(grad_out, r) / row.divisor();
    const auto edges = row.edges();
    for (int64_t i = 0; i < edges.count; ++i) {
      const auto edge = edges[i];
      block.add(grad_features + edge.offset,
                [&](int r) { return Weighted ? shares[r] * edge.weight : shares[r]; });
    }
  } else {
    row.template for_each_winner<Kind == kMax>(block, [&](int64_t c, const auto& edge) {
      grad_features[edge.offset + c] += Weighted ? grad_out[c] * edge.weight : grad_out[c];
    });
  }
}

// A task takes one cloud, and a share of its channels if there are fewer clouds than threads and
// no two shares would write to one cache line.
template <bool Weighted, int Kind, class T>
void feature_gradient(const ReduceGradient<T>& op, int threads) {
  constexpr int kLine = 64 / sizeof(T);
  const int64_t clouds = op.queries.clouds, channels = op.grad_out.width,
                lines = ceil_div(channels, kLine);
  if (clouds == 0) return;
  const int64_t work = op.index.rows * op.index.width * channels;
  const int64_t shares = work > kWorkWorthAThread && channels % kLine == 0
                             ? std::min(ceil_div(threads, clouds), lines)
                             : 1;
  const int64_t tasks = clouds * shares;
  parallel_workers(threads, tasks, grain_for(kWorkWorthAThread, tasks, work), [&] {
    return [&, row = Row<T, Weighted>(op)](int64_t task) mutable {
      const Span cloud = op.features.batch.span(task / shares),
                 own = op.queries.span(task / shares);
      const int64_t first = lines * (task % shares) / shares * kLine;
      const int64_t end = std::min(lines * (task % shares + 1) / shares * kLine, channels);
      for (int64_t point = cloud.start; point < cloud.start + cloud.capacity; ++point) {
        std::fill(op.grad_features[point] + first, op.grad_features[point] + end, T(0));
      }
      for (int64_t query = own.start; query < own.start + own.size; ++query) {
        if (!row.load(cloud, query)) continue;
        for_each_block<T>(first, end, [&](auto block) {
          scatter<Kind>(row, block, op.grad_out[query], op.grad_features.data);
        });
      }
    };
  });
}

template <int Kind, class T, class B>
GTSOPS_INLINE void add_to_weights(const Row<T, true>& row, B block, const T* grad_out,
                                  T* grad_weights) {
  if constexpr (Kind == kSum) {
    const auto edges = row.edges();
    for (int64_t i = 0; i < edges.count; ++i) {
      const auto edge = edges[i];
      typename B::Raw products{};
      GTSOPS_UNROLL for (int r = 0; r < B::kRegisters; ++r) {
        products += block.own_lanes(r, block.load(grad_out, r) * block.load(row.features(edge), r));
      }
      grad_weights[edge.slot] +=
          B::R::reduce(products, [](auto, auto a, auto b) { return a + b; }) / row.divisor();
    }
  } else {
    row.template for_each_winner<Kind == kMax>(block, [&](int64_t c, const auto& edge) {
      grad_weights[edge.slot] += grad_out[c] * row.features(edge)[c];
    });
  }
}

template <int Kind, class T>
void weight_gradient(const ReduceGradient<T>& op, int threads) {
  const int64_t k = op.index.width, channels = op.grad_out.width;
  for_each_query(op.features.batch, op.queries, k * channels, threads, [&] {
    return [&, row = Row<T, true>(op)](const Span& cloud, int64_t query, bool real) mutable {
      std::fill_n(op.grad_weights[query], k, T(0));
      if (!real || !row.load(cloud, query)) return;
      for_each_block<T>(0, channels, [&](auto block) {
        add_to_weights<Kind>(row, block, op.grad_out[query], op.grad_weights[query]);
      });
    };
  });
}

}  // namespace
}  // namespace gtsops::GTSOPS_LEVEL

namespace gtsops {

template <class T, CpuLevel Level>
void run(const Reduce<T>& op, Cpu<Level> cpu) {
  using namespace GTSOPS_LEVEL;
  prefer_huge_pages(op.out);
  with_constants(op,
                 [&](auto weighted, auto kind) { reduce<weighted(), kind()>(op, cpu.threads); });
}

template <class T, CpuLevel Level>
void run(const ReduceGradient<T>& op, Cpu<Level> cpu) {
  using namespace GTSOPS_LEVEL;
  prefer_huge_pages(op.grad_features);
  with_constants(op, [&](auto weighted, auto kind) {
    if (op.grad_features.width > 0) feature_gradient<weighted(), kind()>(op, cpu.threads);
    if (op.grad_weights.width > 0) weight_gradient<kind()>(op, cpu.threads);
  });
}

GTSOPS_INSTANTIATE_CPU(Reduce<float>);
GTSOPS_INSTANTIATE_CPU(Reduce<double>);
GTSOPS_INSTANTIATE_CPU(ReduceGradient<float>);
GTSOPS_INSTANTIATE_CPU(ReduceGradient<double>);

}  // namespace gtsops
