// The nearest points of 16 queries by screening. See margins.h.
#pragma once

#include "index/nearest_cpu.h"
#include "screen/panels_cpu.h"

namespace gtsops::GTSOPS_LEVEL {

template <class T>
class Screen {
 public:
  Screen(int dims, int32_t most);

  // As `Nearest::search`, for finite queries in the first `lanes` lanes. The others name point 0.
  const Ranked<T>* search(const Panels<T>& panels, const T* const* queries, int lanes,
                          int32_t count);

  // Instead, each lane's first `count` points within reach, by index, and then kNoPoint.
  const Ranked<T>* search_by_index(const Panels<T>& panels, const T* const* queries, int lanes,
                                   int32_t count, T sq_reach);

 private:
  std::array<Rounded, kLanes> score(const Panels<T>& panels, const T* const* queries, int lanes);
  int32_t sift(const Panels<T>& panels, int lane, float threshold);
  Vec<T> sq_distances_from(const Panels<T>& panels, const T* query, const Indices& index) const;
  void multiply(const Panels<T>& panels, const Rounded* queries, int rows);
  Vec<float> high_scores_of_rank(int32_t count);
  int32_t measure(const Panels<T>& panels, const T* query, int32_t survivors, int32_t count);
  void rank(int32_t survivors, int32_t count, int lane);

  std::vector<int32_t> queries_;
  Buffer<Ranked<T>> ranked_;
  int64_t groups_;        // Of points, which each keep their least high score.
  Buffer<float> minima_;  // [query][group]
  Buffer<Vec<float>> sorted_minima_;
  int64_t room_ = 0;  // In each of the following, for one query.
  Buffer<float> scores_;
  Buffer<int32_t> survivors_;
  Buffer<T> sq_distances_;
  std::vector<std::pair<T, int32_t>> sorted_;
};

// Calls `worker(screen, panels, span, places in it, coordinates, count)` on up to 16 finite queries
// at a time, and `absent(row)` on the other rows.
template <class T, class Absent, class Worker>
void for_each_screening(const Clouds<T>& clouds, const Clouds<T>& queries, int32_t most,
                        int threads, Absent absent, Worker worker) {
  const int dims = clouds.dims();
  const PerGroup<Panels<T>> all_panels = panels_of(clouds, threads);
  const int64_t grain = all_panels.grain(queries.batch.rows / kLanes);
  for_each_run_of_rows(queries.batch, threads, kLanes, grain, [&] {
    return [&, panels_of = all_panels.reader(), screen = Screen<T>(dims, most)](
               const Span& own, int32_t begin, int32_t end) mutable {
      const T* points[kLanes];
      int32_t places[kLanes];
      int count = 0;
      for (int32_t i = begin; i < end; ++i) {
        points[count] = queries.points[own.start + i];
        places[count] = i;
        if (i < own.size && all_finite(points[count], dims)) {
          ++count;
        } else {
          absent(own.start + i);
        }
      }
      if (count > 0) worker(screen, panels_of(own.cloud), own, places, points, count);
    };
  });
}

}  // namespace gtsops::GTSOPS_LEVEL
