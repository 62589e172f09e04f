// Loops over torch's OpenMP pool. Items must be independent, so results never depend on threads.
#pragma once

#include <algorithm>
#include <atomic>
#include <exception>

#include "common/cpu/level.h"
#include "common/view.h"

namespace gtsops::GTSOPS_LEVEL {

// Calls `make_worker()` once on each thread, and that worker on items of [0, count). Threads take
// `grain` consecutive items at a time; a loop of a single grain stays on the calling thread.
template <class MakeWorker>
void parallel_workers(int threads, int64_t count, int64_t grain, MakeWorker make_worker) {
  std::atomic<int64_t> next{0};
  const auto work = [&] {
    int64_t begin = next.fetch_add(grain);
    if (begin >= count) return;
    auto worker = make_worker();
    for (; begin < count; begin = next.fetch_add(grain)) {
      for (int64_t item = begin; item < std::min(begin + grain, count); ++item) worker(item);
    }
  };
  if (threads <= 1 || count <= grain) return work();

  std::exception_ptr failure;
  // Always the whole team: a smaller one makes OpenMP end threads that torch must then restart.
#pragma omp parallel num_threads(threads)
  try {
    work();
  } catch (...) {
    next = count;
#pragma omp critical(gtsops_failure)
    failure = std::current_exception();
  }
  if (failure) std::rethrow_exception(failure);
}

template <class Body>
void parallel_for(int threads, int64_t count, int64_t grain, Body body) {
  parallel_workers(threads, count, grain, [&] { return body; });
}

// Calls `worker(span, begin, end)` on runs of at most `most` rows of one cloud, padding included,
// with a worker from `make_worker()` a thread.
template <class MakeWorker>
void for_each_run_of_rows(const Batch& batch, int threads, int32_t most, int64_t grain,
                          MakeWorker make_worker) {
  parallel_workers(threads, ceil_div(batch.rows, most), grain, [&] {
    return [&, worker = make_worker(), span = batch.span(0)](int64_t run) mutable {
      const int64_t last = std::min((run + 1) * most, batch.rows);
      for (int64_t row = run * most, end; row < last; row = end) {
        while (row >= span.start + span.capacity) span = batch.span(span.cloud + 1);
        end = std::min(last, span.start + span.capacity);
        worker(span, int32_t(row - span.start), int32_t(end - span.start));
      }
    };
  });
}

// The grain that gives a thread about `enough` units of work, if `items` items hold `total` units.
inline int64_t grain_for(int64_t enough, int64_t items, int64_t total) {
  return std::max<int64_t>(1, enough * items / std::max<int64_t>(1, total));
}

}  // namespace gtsops::GTSOPS_LEVEL
