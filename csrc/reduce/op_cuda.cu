// Forward, a team takes a row, with its lanes over the channels. Both gradients are gathers.
#include "common/cuda/edges.cuh"
#include "reduce/op.h"

namespace gtsops::cuda {
namespace {

// Slots whose loads are in flight together.
constexpr int kAhead = 4;

// One pack of one row's result.
template <class T, int Width>
struct Fold {
  Pack<T, Width> value{};
  Pack<int32_t, Width> winner{};  // The slot that gave each extreme.
  int32_t count = 0;

  GTSOPS_DEVICE Fold(const Terms<T>& terms, const ListedRows& listed, int64_t query,
                     int64_t column) {
    const int64_t k = terms.index.width;
    for (int64_t first = 0; first < k; first += kAhead) {
      int64_t rows[kAhead];
      Pack<T, Width> features[kAhead];
#pragma unroll
      for (int i = 0; i < kAhead; ++i) rows[i] = first + i < k ? listed[first + i] : -1;
#pragma unroll
      for (int i = 0; i < kAhead; ++i) {
        features[i] = {};
        if (rows[i] >= 0) features[i] = packs<Width>(terms.features.points[rows[i]])[column];
      }
#pragma unroll
      for (int i = 0; i < kAhead; ++i) {
        if (rows[i] < 0) continue;
        const T weight = terms.weighted() ? terms.weights[query][first + i] : T(1);
        take(terms, features[i], weight, int32_t(first + i));
      }
    }
  }

  GTSOPS_DEVICE void take(const Terms<T>& terms, const Pack<T, Width>& features, T weight,
                          int32_t slot) {
    if (terms.picks_one()) {
#pragma unroll
      for (int c = 0; c < Width; ++c) {
        const T term = features.channel[c] * weight, best = value.channel[c];
        if (count == 0 ||
            (terms.reduction == kMax ? beats<true>(term, best) : beats<false>(term, best))) {
          value.channel[c] = term, winner.channel[c] = slot;
        }
      }
    } else {
      value.add(weight, features);
    }
    ++count;
  }
};

// Calls `function(query, column, fold)` on this team's row.
template <int Width, class T, class Function>
GTSOPS_DEVICE void fold_row(const Terms<T>& terms, const Teams& teams, Function function) {
  const int64_t query = warp_item() * teams.count() + teams.mine();
  if (query >= terms.queries.rows) return;
  const ListedRows listed(terms.features.batch, terms.queries, terms.index, query);
  for (int64_t column = teams.member(); column < terms.features.points.width / Width;
       column += teams.width()) {
    function(query, column, Fold<T, Width>(terms, listed, query, column));
  }
}

template <class T, int Width>
GTSOPS_KERNEL reduce_kernel(const Reduce<T> op, const Teams teams) {
  fold_row<Width>(op, teams, [&](int64_t query, int64_t column, Fold<T, Width> fold) {
    if (op.reduction == kMean && fold.count > 0) {
#pragma unroll
      for (int c = 0; c < Width; ++c) fold.value.channel[c] /= fold.count;
    }
    packs<Width>(op.out[query])[column] = fold.value;
  });
}

// What the gradient of a term needs to know about its row.
template <class T>
struct Shares {
  int32_t* winners;  // [query][channel], for an extreme.
  T* fractions;      // [query]: one over the number of terms, for a mean.

  // The gradient that reaches one pack of a term, times `factor`.
  template <int Width>
  GTSOPS_DEVICE Pack<T, Width> pass(const ReduceGradient<T>& op, int64_t query, int64_t slot,
                                    int64_t column, T factor) const {
    Pack<T, Width> passed = packs<Width>(op.grad_out[query])[column];
    Pack<int32_t, Width> winner{};
    if (winners) winner = packs<Width>(winners + query * op.grad_out.width)[column];
    if (fractions) factor *= fractions[query];
#pragma unroll
    for (int c = 0; c < Width; ++c) {
      passed.channel[c] = !winners || winner.channel[c] == slot ? passed.channel[c] * factor : 0;
    }
    return passed;
  }
};

template <class T, int Width>
GTSOPS_KERNEL winners_kernel(const Terms<T> terms, const Teams teams, int32_t* winners) {
  fold_row<Width>(terms, teams, [&](int64_t query, int64_t column, const Fold<T, Width>& fold) {
    packs<Width>(winners + query * terms.features.points.width)[column] = fold.winner;
  });
}

template <class T>
GTSOPS_KERNEL fractions_kernel(const View<const int64_t> index, T* fractions) {
  const int64_t query = warp_item();
  if (query >= index.rows) return;
  const int32_t count = count_listed(index, query);
  if (lane_id() == 0) fractions[query] = 1 / T(count);
}

template <class T, int Width>
GTSOPS_KERNEL feature_gradient_kernel(const ReduceGradient<T> op, const Teams teams,
                                      const Shares<T> shares, const IncomingEdges edges) {
  if (warp_item() >= op.features.batch.rows) return;
  edges.sum<Width>(warp_item(), teams, op.grad_features,
                   [&](int64_t query, int64_t slot, int64_t column) {
                     const T weight = op.weighted() ? op.weights[query][slot] : T(1);
                     return shares.template pass<Width>(op, query, slot, column, weight);
                   });
}

// A warp a row, and a team a slot.
template <class T>
GTSOPS_KERNEL weight_gradient_kernel(const ReduceGradient<T> op, const Teams teams,
                                     const Shares<T> shares) {
  const int64_t query = warp_item(), k = op.index.width;
  if (query >= op.queries.rows) return;
  const ListedRows listed(op.features.batch, op.queries, op.index, query);
  for (int64_t first = 0; first < k; first += teams.count()) {
    const int64_t slot = first + teams.mine(), row = slot < k ? listed[slot] : -1;
    T sum = 0;
    for (int64_t c = teams.member(); row >= 0 && c < op.grad_out.width; c += teams.width()) {
      sum += shares.template pass<1>(op, query, slot, c, op.features.points[row][c]).channel[0];
    }
    sum = teams.sum_within(sum);
    if (slot < k && teams.member() == 0) op.grad_weights[query][slot] = sum;
  }
}

template <class T>
Grid team_for_each_row(const Terms<T>& terms, const Teams& teams) {
  return thread_for_each(terms.queries.rows * teams.width());
}

template <class T>
Shares<T> find_shares(const Cuda& device, const Terms<T>& terms) {
  Shares<T> shares{};
  if (terms.picks_one()) {
    shares.winners = device.allocate<int32_t>(terms.queries.rows * terms.features.points.width);
    const auto launch_with = [&](auto width, const Teams& teams) {
      launch(device, team_for_each_row(terms, teams), winners_kernel<T, decltype(width)::value>,
             terms, teams, shares.winners);
    };
    with_packs(launch_with, terms.features.points);
  } else if (terms.reduction == kMean) {
    shares.fractions = device.allocate<T>(terms.queries.rows);
    launch(device, warp_for_each(terms.queries.rows), fractions_kernel<T>, terms.index,
           shares.fractions);
  }
  return shares;
}

}  // namespace
}  // namespace gtsops::cuda

namespace gtsops {

template <class T>
void run(const Reduce<T>& op, const Cuda& device) {
  using namespace cuda;
  assert_valid(device, op.features.batch);
  assert_valid(device, op.queries);
  const auto launch_with = [&](auto width, const Teams& teams) {
    launch(device, team_for_each_row(op, teams), reduce_kernel<T, decltype(width)::value>, op,
           teams);
  };
  with_packs(launch_with, op.features.points, op.out);
}

template <class T>
void run(const ReduceGradient<T>& op, const Cuda& device) {
  using namespace cuda;
  assert_valid(device, op.features.batch);
  assert_valid(device, op.queries);
  const Shares<T> shares = find_shares(device, op);
  if (op.grad_features.width > 0) {
    const auto edges = incoming_edges(device, op.features.batch, op.queries, op.index);
    const auto launch_with = [&](auto width, const Teams& teams) {
      launch(device, warp_for_each(op.features.batch.rows),
             feature_gradient_kernel<T, decltype(width)::value>, op, teams, shares, edges);
    };
    with_packs(launch_with, op.grad_features, op.grad_out);
  }
  if (op.grad_weights.width > 0) {
    launch(device, warp_for_each(op.queries.rows), weight_gradient_kernel<T>, op,
           Teams(op.grad_out.width), shares);
  }
}

GTSOPS_INSTANTIATE_CUDA(Reduce<float>);
GTSOPS_INSTANTIATE_CUDA(Reduce<double>);
GTSOPS_INSTANTIATE_CUDA(ReduceGradient<float>);
GTSOPS_INSTANTIATE_CUDA(ReduceGradient<double>);

}  // namespace gtsops
