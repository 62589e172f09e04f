// Sums over the edges that an index lists, in an order that no thread count changes.
#pragma once

#include <stdexcept>
#include <string>

#include "common/cpu/parallel.h"

namespace gtsops::GTSOPS_LEVEL {

[[noreturn]] inline void refuse_index(int64_t listed, int64_t row) {
  throw std::out_of_range("index must hold points of each row's own cloud, or -1; got " +
                          std::to_string(listed) + " in row " + std::to_string(row));
}

// The row of the point that `listed` names in the index's row `query`, or -1 for padding.
GTSOPS_INLINE int64_t listed_row(const Span& cloud, int64_t listed, int64_t query) {
  const int64_t row = cloud.row_of(listed);
  if (row < 0 && listed != -1) refuse_index(listed, query);
  return row;
}

// Numbers to add or copy.
inline constexpr int kWorkWorthAThread = 24576;

// Calls `worker(cloud, query, whether it is real)` on each row of an index, padding included, with
// a worker from `make_worker()` a thread. `work` counts the numbers of one row.
template <class MakeWorker>
void for_each_query(const Batch& clouds, const Batch& queries, int64_t work, int threads,
                    MakeWorker make_worker) {
  const int32_t run = int32_t(ceil_div(4 * kWorkWorthAThread, work + 16));
  // Long stretches keep threads to different clouds, whose features then stay in one cache.
  const int64_t grain = std::max<int64_t>(1, queries.rows / run / (4 * threads));
  for_each_run_of_rows(queries, threads, run, grain, [&] {
    return [&, worker = make_worker()](const Span& own, int32_t begin, int32_t end) mutable {
      const Span cloud = clouds.span(own.cloud);
      for (int32_t i = begin; i < end; ++i) worker(cloud, own.start + i, i < own.size);
    };
  });
}

struct OwnedRows {
  int64_t begin, end;

  GTSOPS_INLINE bool operator()(int64_t row) const {
    return uint64_t(row - begin) < uint64_t(end - begin);
  }
};

// A task reads all the edges of one cloud, and adds only to its own share of the rows.
struct EdgeTask {
  Span cloud, queries;
  int64_t share, shares;

  OwnedRows share_of(const Span& span) const {
    return {span.start + span.capacity * share / shares,
            span.start + span.capacity * (share + 1) / shares};
  }

  // Sets this task's share of the span's rows to zero, and returns it.
  template <class T>
  OwnedRows own(const Span& span, const View<T>& sums) const {
    const OwnedRows rows = share_of(span);
    std::fill(sums[rows.begin], sums[rows.end], T(0));
    return rows;
  }

  // Calls `visit(query, edge, point)` with rows of the whole batch, and `edge` as a flat slot.
  template <class Visit>
  GTSOPS_INLINE void for_each_edge(const View<const int64_t>& index, Visit visit) const {
    for (int64_t query = queries.start; query < queries.start + queries.size; ++query) {
      for (int64_t edge = query * index.width; edge < (query + 1) * index.width; ++edge) {
        const int64_t point = listed_row(cloud, index.data[edge], query);
        if (point >= 0) visit(query, edge, point);
      }
    }
  }
};

// `work` counts the numbers that all the edges add.
template <class Body>
void for_each_edge_task(const Batch& clouds, const Batch& queries, int64_t work, int threads,
                        Body body) {
  if (clouds.clouds == 0) return;
  const int64_t shares = work > kWorkWorthAThread ? ceil_div(threads, clouds.clouds) : 1;
  const int64_t tasks = clouds.clouds * shares;
  parallel_for(threads, tasks, grain_for(kWorkWorthAThread, tasks, work), [&](int64_t task) {
    body(EdgeTask{clouds.span(task / shares), queries.span(task / shares), task % shares, shares});
  });
}

}  // namespace gtsops::GTSOPS_LEVEL
