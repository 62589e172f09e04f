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

// A bitonic network on each lane. `count` is a power of two.
void sort_lanes(Vec<float>* values, int64_t count) {
  const auto order = [](Vec<float>& first, Vec<float>& second) {
    const Vec<float> least = lesser(first, second);
    second = greater(first, second);
    first = least;
  };
  for (int64_t half = 1; half < count; half *= 2) {
    for (int64_t step = half; step > 0; step /= 2) {
      const int64_t partner = step == half ? 2 * half - 1 : step;
      for (int64_t pair = 0; pair < count / 2; ++pair) {
        const int64_t i = pair + (pair & -step);
        order(values[i], values[i ^ partner]);
      }
    }
  }
}

}  // namespace

template <class T>
Screen<T>::Screen(int dims, int32_t most)
    : queries_(kLanes * ceil_div(dims, 2)),
      ranked_(most),
      groups_(std::max<int64_t>(int64_t{kGroupsPerRank} << ceil_log2(most), kPanel)),
      minima_(kLanes * groups_),
      sorted_minima_(groups_) {}

template <class T>
const Ranked<T>* Screen<T>::search(const Panels<T>& panels, const T* const* queries, int lanes,
                                   int32_t count) {
  const std::array<Rounded, kLanes> rounded = score(panels, queries, lanes);
  const Vec<float> high_scores = high_scores_of_rank(count);
  std::fill_n(ranked_.data(), count, Ranked<T>{0, 0});
  for (int lane = 0; lane < lanes; ++lane) {
    const float threshold = panels.margins.threshold(high_scores[lane], rounded[lane].norm);
    rank(measure(panels, queries[lane], sift(panels, lane, threshold), count), count, lane);
  }
  return ranked_.data();
}

template <class T>
const Ranked<T>* Screen<T>::search_by_index(const Panels<T>& panels, const T* const* queries,
                                            int lanes, int32_t count, T sq_reach) {
  const std::array<Rounded, kLanes> rounded = score(panels, queries, lanes);
  std::fill_n(ranked_.data(), count, Ranked<T>{0, kNoPoint});
  for (int lane = 0; lane < lanes; ++lane) {
    const float threshold = panels.margins.threshold_of_reach(float(sq_reach), rounded[lane].norm);
    const int32_t survivors = sift(panels, lane, threshold);
    for (int32_t first = 0, rank = 0; first < survivors && rank < count; first += kLanes) {
      const Indices index = Indices::load(&survivors_[first]);
      const Vec<T> sq_distance = sq_distances_from(panels, queries[lane], index);
      Mask inside = (sq_distance <= sq_reach) & first_lanes(survivors - first);
      for (; inside && rank < count; inside &= inside - 1, ++rank) {
        ranked_[rank].sq_distance[lane] = sq_distance[lowest_lane(inside)];
        ranked_[rank].index[lane] = index[lowest_lane(inside)];
      }
    }
  }
  return ranked_.data();
}

template <class T>
GTSOPS_INLINE std::array<Rounded, kLanes> Screen<T>::score(const Panels<T>& panels,
                                                           const T* const* queries, int lanes) {
  if (room_ < panels.columns + kLanes) {
    room_ = panels.columns + kLanes;  // Which also keeps rows from competing for cache sets.
    scores_ = Buffer<float>(kLanes * room_);
    survivors_ = Buffer<int32_t>(room_);
    sq_distances_ = Buffer<T>(room_);
  }
  const int rows = int(round_up(lanes, kTileRows));
  std::array<Rounded, kLanes> rounded;
  for (int lane = 0; lane < rows; ++lane) {
    rounded[lane] = panels.round(queries[std::min(lane, lanes - 1)],
                                 reinterpret_cast<int16_t*>(&queries_[lane * panels.pairs]));
  }
  std::fill_n(minima_.data(), kLanes * groups_, kInfinity<float>);
  multiply(panels, rounded.data(), rows);
  return rounded;
}

// Lists the points whose low scores for a lane are within the threshold, and counts them.
template <class T>
GTSOPS_INLINE int32_t Screen<T>::sift(const Panels<T>& panels, int lane, float threshold) {
  const float* const scores = &scores_[lane * room_];
  int32_t* end = survivors_.data();
  Indices numbers = lane_numbers();
  for (int32_t first = 0, columns = panels.columns; first < columns; first += kLanes) {
    end = numbers.compress(Vec<float>::load(scores + first) <= threshold, end);
    numbers = numbers + kLanes;
  }
  Indices(0).store(end);
  return int32_t(end - survivors_.data());
}

template <class T>
__attribute__((noinline)) void Screen<T>::multiply(const Panels<T>& panels, const Rounded* rounded,
                                                   int rows) {
  using R = Register<int32_t>;
  using F = Register<float>;
  const int64_t pairs = panels.pairs;
  for (int64_t column = 0; column < panels.columns; column += kTileRegisters * R::kWidth) {
    const int32_t* const panel = &panels.values[column / kPanel * kPanel * pairs + column % kPanel];
    for (int row = 0; row < rows; row += kTileRows) {
      const int32_t* const queries = &queries_[row * pairs];
      R::Raw sums[kTileRows][kTileRegisters] = {};
      for (int64_t pair = 0; pair < pairs; ++pair) {
        R::Raw values[kTileRegisters];
        GTSOPS_UNROLL for (int r = 0; r < kTileRegisters; ++r) {
          values[r] = R::load(panel + pair * kPanel + r * R::kWidth);
        }
        GTSOPS_UNROLL for (int i = 0; i < kTileRows; ++i) {
          const R::Raw query = R::splat(queries[i * pairs + pair]);
          GTSOPS_UNROLL for (int r = 0; r < kTileRegisters; ++r) {
            sums[i][r] += R::dot_halves(query, values[r]);
          }
        }
      }
      float* const scores = &scores_[row * room_ + column];
      float* const minima = &minima_[row * groups_ + (column & (groups_ - 1))];
      const int64_t room = room_, groups = groups_;
      GTSOPS_UNROLL for (int r = 0; r < kTileRegisters; ++r) {
        const F::Raw low = F::load(&panels.low[column + r * R::kWidth]);
        const F::Raw width = F::load(&panels.width[column + r * R::kWidth]);
        const F::Raw unit = F::load(&panels.unit[column + r * R::kWidth]) * -2;
        GTSOPS_UNROLL for (int i = 0; i < kTileRows; ++i) {
          const F::Raw dots = __builtin_convertvector(sums[i][r], F::Raw) * rounded[row + i].unit;
          const F::Raw score = F::multiply_add(dots, unit, low);
          F::store(scores + i * room + r * R::kWidth, score);
          float* const least = minima + i * groups + r * R::kWidth;
          F::store(least, F::lesser(score + width, F::load(least)));
        }
      }
    }
  }
}

// For each query, a high score that `count` points do not exceed.
template <class T>
GTSOPS_INLINE Vec<float> Screen<T>::high_scores_of_rank(int32_t count) {
  for (int64_t group = 0; group < groups_; group += kQuad) {
    load_columns([&](int lane) { return &minima_[lane * groups_ + group]; },
                 &sorted_minima_[group]);
  }
  sort_lanes(sorted_minima_.data(), groups_);
  return sorted_minima_[count - 1];
}

// A point a lane, so that axes are summed in the order of every other search.
template <class T>
GTSOPS_INLINE Vec<T> Screen<T>::sq_distances_from(const Panels<T>& panels, const T* query,
                                                  const Indices& index) const {
  const int dims = panels.dims;
  Vec<T> sum(0);
  const auto add = [&](const Vec<T>& column, int axis) {
    const Vec<T> offset = column - query[axis];
    sum = sum + offset * offset;
  };
  int axis = 0;
  if constexpr (sizeof(T) == 4) {
    const T* rows[kLanes];
    for (int lane = 0; lane < kLanes; ++lane)
      rows[lane] = panels.points + int64_t{index[lane]} * dims;
    for (; axis + kQuad <= dims; axis += kQuad) {
      Vec<T> quad[kQuad];
      load_columns([&](int lane) { return rows[lane] + axis; }, quad);
      GTSOPS_UNROLL for (int i = 0; i < kQuad; ++i) add(quad[i], axis + i);
    }
  }
  for (; axis < dims; ++axis) add(Vec<T>::gather(panels.points + axis, index, dims), axis);
  return sum;
}

// Returns how many were measured: once `count` lie at the query itself, no later one can rank.
template <class T>
GTSOPS_INLINE int32_t Screen<T>::measure(const Panels<T>& panels, const T* query, int32_t survivors,
                                         int32_t count) {
  for (int32_t first = 0, coincident = 0; first < survivors; first += kLanes) {
    if (coincident >= count) return first;
    const Indices index = Indices::load(&survivors_[first]);
    const Vec<T> sum = sq_distances_from(panels, query, index);
    select(first_lanes(survivors - first), sum, kNaN<T>).store(&sq_distances_[first]);
    coincident += count_lanes((sum == T(0)) & first_lanes(survivors - first));
  }
  return survivors;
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

template class Screen<float>;
template class Screen<double>;

}  // namespace gtsops::GTSOPS_LEVEL
