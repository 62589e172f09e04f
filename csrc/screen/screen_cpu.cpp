#include "screen/screen_cpu.h"

#include "common/cpu/transpose.h"

namespace gtsops::GTSOPS_LEVEL {
namespace {

constexpr int kPanel = Panels<float>::kWidth;
constexpr int kTileRows = 4;
constexpr int kTileRegisters = kRegisterBytes == 64 ? 4 : 2;  // The sums take half of them all.
constexpr int kMostRankedByCounting = 128;

// The nearest points mostly fall in different groups if there are this many for each.
constexpr int kGroupsPerRank = 2;

int64_t panels_of_groups(int64_t count) { return ceil_div(kGroupsPerRank * count, kPanel); }

}  // namespace

template <class T>
Panels<T>::Panels(const Clouds<T>& clouds, int64_t cloud)
    : points(clouds.points[clouds.batch.start(cloud)]),
      dims(clouds.dims()),
      margins(dims, 0x1p-23f, 0x1p-24f),
      columns(int32_t(round_up(clouds.batch.size(cloud), kWidth))),
      centre(dims),
      values(int64_t{columns} * dims),
      low(columns),
      width(columns) {
  const Span span = clouds.batch.span(cloud);
  for (int axis = 0; axis < dims; ++axis) centre[axis] = centre_along(axis, clouds.points, span);
  const int64_t stride = round_up(dims, kLanes);
  std::vector<float> rows(kLanes * stride);
  for (int64_t first = 0; first < columns; first += kLanes) {
    for (int64_t lane = 0, i = first; lane < kLanes; ++lane, ++i) {
      const Norm norm =
          i < span.size ? round(points + i * dims, 1, &rows[lane * stride]) : Norm::absent();
      low[i] = norm.low;
      width[i] = norm.width;
      size += norm.low == norm.low;
    }
    float* const out = &values[first / kWidth * kWidth * dims + first % kWidth];
    for (int axis = 0; axis < dims; axis += kQuad) {
      Vec<float> quad[kQuad];
      load_columns([&](int lane) { return &rows[lane * stride + axis]; }, quad);
      for (int i = 0; i < std::min(kQuad, dims - axis); ++i)
        quad[i].store(out + (axis + i) * kWidth);
    }
  }
}

template <class T>
GTSOPS_INLINE Norm Panels<T>::round(const T* point, float factor, float* __restrict out) const {
  float sq_norm = 0;
  const T* const middle = centre.data();
#pragma omp simd reduction(+ : sq_norm)
  for (int axis = 0; axis < dims; ++axis) {
    const float value = float(point[axis] - middle[axis]);
    sq_norm += value * value;
    out[axis] = value * factor;
  }
  if (Norm::is_tame(sq_norm)) return margins.of(sq_norm);
  std::fill_n(out, dims, 0.0f);
  return all_finite(point, dims) ? Norm::wild() : Norm::absent();
}

template <class T>
Screen<T>::Screen(int dims, int32_t most)
    : queries_(int64_t{kLanes} * dims),
      ranked_(most),
      minima_(panels_of_groups(most) * kPanel / kLanes) {}

template <class T>
const Ranked<T>* Screen<T>::search(const Panels<T>& panels, const T* const* queries, int lanes,
                                   int32_t count) {
  if (room_ < panels.columns + kLanes) {
    room_ = panels.columns + kLanes;  // Which also keeps rows from competing for cache sets.
    scores_ = Buffer<float>(kLanes * room_);
    survivors_ = Buffer<int32_t>(room_);
    sq_distances_ = Buffer<T>(room_);
  }
  const int rows = int(round_up(lanes, kTileRows));
  Norm norms[kLanes];
  for (int lane = 0; lane < rows; ++lane) {
    norms[lane] = panels.round(queries[std::min(lane, lanes - 1)], -2,
                               &queries_[int64_t{lane} * panels.dims]);
  }
  multiply(panels, rows);
  std::fill_n(ranked_.data(), count, Ranked<T>{0, 0});

  for (int lane = 0; lane < lanes; ++lane) {
    const float* const scores = &scores_[lane * room_];
    const Vec<float> threshold =
        panels.margins.threshold(high_score_of_rank(panels, scores, count), norms[lane]);
    int32_t* end = survivors_.data();
    Indices numbers = lane_numbers();
    for (int32_t first = 0; first < panels.columns; first += kLanes, numbers = numbers + kLanes) {
      end = numbers.compress(Vec<float>::load(scores + first) <= threshold, end);
    }
    const int32_t survivors = int32_t(end - survivors_.data());
    Indices(survivors_[0]).store(end);
    measure(panels, queries[lane], survivors);
    rank(survivors, count, lane);
  }
  return ranked_.data();
}

template <class T>
__attribute__((noinline)) void Screen<T>::multiply(const Panels<T>& panels, int rows) {
  using R = Register<float>;
  const int64_t dims = panels.dims;
  for (int64_t column = 0; column < panels.columns; column += kTileRegisters * R::kWidth) {
    const float* const panel = &panels.values[column / kPanel * kPanel * dims + column % kPanel];
    for (int row = 0; row < rows; row += kTileRows) {
      const float* const queries = &queries_[row * dims];
      R::Raw sums[kTileRows][kTileRegisters];
  GTSOPS_UNROLL for (int r = 0; r < kTileRegisters; ++r) {
        const R::Raw low = R::load(&panels.low[column + r * R::kWidth]);
        GTSOPS_UNROLL for (int i = 0; i < kTileRows; ++i) sums[i][r] = low;
      }
      for (int64_t axis = 0; axis < dims; ++axis) {
        R::Raw values[kTileRegisters];
        GTSOPS_UNROLL for (int r = 0; r < kTileRegisters; ++r) {
          values[r] = R::load(panel + axis * kPanel + r * R::kWidth);
        }
        GTSOPS_UNROLL for (int i = 0; i < kTileRows; ++i) {
          const R::Raw query = R::splat(queries[i * dims + axis]);
          GTSOPS_UNROLL for (int r = 0; r < kTileRegisters; ++r) {
            sums[i][r] = R::multiply_add(query, values[r], sums[i][r]);
          }
        }
      }
      GTSOPS_UNROLL for (int i = 0; i < kTileRows; ++i) {
        GTSOPS_UNROLL for (int r = 0; r < kTileRegisters; ++r) {
          R::store(&scores_[(row + i) * room_ + column + r * R::kWidth], sums[i][r]);
        }
      }
    }
  }
}

// A high score that `count` points do not exceed: that rank among the minima of groups.
template <class T>
GTSOPS_INLINE float Screen<T>::high_score_of_rank(const Panels<T>& panels, const float* scores,
                                                  int32_t count) {
  constexpr int kVectors = kPanel / kLanes;
  const int64_t groups = panels_of_groups(count) * kPanel;
  for (int64_t group = 0; group < groups; group += kPanel) {
    Vec<float> least[kVectors];
    std::fill_n(least, kVectors, kInfinity<float>);
    for (int64_t first = group; first < panels.columns; first += groups) {
      GTSOPS_UNROLL for (int v = 0; v < kVectors; ++v) {
        const int64_t at = first + v * kLanes;
        least[v] = lesser(Vec<float>::load(scores + at) + Vec<float>::load(&panels.width[at]), least[v]);
      }
    }
    std::copy_n(least, kVectors, &minima_[group / kLanes]);
  }
  float* const minima = &minima_[0][0];
  if (groups > kMostRankedByCounting) {
    std::nth_element(minima, minima + count - 1, minima + groups);
    return minima[count - 1];
  }
  Vec<float> best(-kInfinity<float>);
  for (int v = 0; v < groups / kLanes; ++v) {
    const Mask not_past = rank_among(minima_[v], minima, int(groups)) < float(count);
    best = greater(select(not_past, minima_[v], best), best);
  }
  return best.max();
}

// A survivor a lane, so that axes are summed in the order of every other search.
template <class T>
GTSOPS_INLINE void Screen<T>::measure(const Panels<T>& panels, const T* query, int32_t survivors) {
  const int dims = panels.dims;
  for (int32_t first = 0; first < survivors; first += kLanes) {
    const Indices index = Indices::load(&survivors_[first]);
    Vec<T> sum(0);
    const auto add = [&](const Vec<T>& column, int axis) {
      const Vec<T> offset = column - query[axis];
      sum = sum + offset * offset;
    };
    int axis = 0;
    if constexpr (sizeof(T) == 4) {
      const T* rows[kLanes];
      for (int lane = 0; lane < kLanes; ++lane) rows[lane] = panels.points + int64_t{index[lane]} * dims;
      for (; axis + kQuad <= dims; axis += kQuad) {
        Vec<T> quad[kQuad];
        load_columns([&](int lane) { return rows[lane] + axis; }, quad);
        GTSOPS_UNROLL for (int i = 0; i < kQuad; ++i) add(quad[i], axis + i);
      }
    }
    for (; axis < dims; ++axis) add(Vec<T>::gather(panels.points + axis, index, dims), axis);
    select(first_lanes(survivors - first), sum, kNaN<T>).store(&sq_distances_[first]);
  }
}

template <class T>
GTSOPS_INLINE void Screen<T>::rank(int32_t survivors, int32_t count, int lane) {
  const auto place = [&](int32_t rank, T sq_distance, int32_t index) {
    ranked_[rank].sq_distance[lane] = sq_distance;
    ranked_[rank].index[lane] = index;
  };
  if (survivors > kMostRankedByCounting) {
    sorted_.resize(survivors);
    for (int32_t i = 0; i < survivors; ++i) sorted_[i] = {sq_distances_[i], survivors_[i]};
    std::nth_element(sorted_.begin(), sorted_.begin() + count - 1, sorted_.end());
    std::sort(sorted_.begin(), sorted_.begin() + count);
    for (int32_t i = 0; i < count; ++i) place(i, sorted_[i].first, sorted_[i].second);
    return;
  }
  T nearer[kMostRankedByCounting];
  for (int32_t first = 0; first < survivors; first += kLanes) {
    const Vec<T> some = Vec<T>::load(&sq_distances_[first]);
    rank_among(some, sq_distances_.data(), int(round_up(survivors, 2))).store(nearer + first);
  }
  // Survivors ascend in index, so equals take the following ranks in turn.
  uint8_t equals[kMostRankedByCounting] = {};
  int32_t order[kMostRankedByCounting];
  for (int32_t i = 0; i < survivors; ++i) order[int(nearer[i]) + equals[int(nearer[i])]++] = i;
  for (int32_t i = 0; i < count; ++i) place(i, sq_distances_[order[i]], survivors_[order[i]]);
}

template class Panels<float>;
template class Panels<double>;
template class Screen<float>;
template class Screen<double>;

}  // namespace gtsops::GTSOPS_LEVEL
