// The edges that an index lists, sorted by the point that they end at. A sum over a point's edges
// is then a gather: repeatable, with no atomics.
#pragma once

#include "common/cuda/warp.cuh"

namespace gtsops::cuda {

// The row of the point that `listed` names, or -1 for padding.
GTSOPS_DEVICE int64_t listed_row(const Span& cloud, int64_t listed) {
  const int64_t row = cloud.row_of(listed);
  assert((row >= 0 || listed == -1) && "gtsops: index holds a point that is not in its cloud");
  return row;
}

// The rows that one row of an index names. A padding row names none.
class ListedRows {
 public:
  GTSOPS_DEVICE ListedRows(const Batch& clouds, const Batch& queries,
                           const View<const int64_t>& index, int64_t query) {
    const Span own = queries.span_of_row(query);
    cloud_ = clouds.span(own.cloud);
    listed_ = query - own.start < own.size ? index[query] : nullptr;
  }

  GTSOPS_DEVICE int64_t operator[](int64_t slot) const {
    return listed_ ? listed_row(cloud_, listed_[slot]) : -1;
  }

 private:
  Span cloud_;
  const int64_t* listed_;
};

struct IncomingEdges {
  const uint64_t* ends;  // Ascending. Padding ends past the last point.
  const int64_t* slots;  // Flat positions in the index.
  int64_t count;

  GTSOPS_DEVICE int64_t first_of(int64_t point) const {
    int64_t first = 0;
    for (int64_t last = count; first < last;) {
      const int64_t middle = (first + last) / 2;
      ends[middle] < uint64_t(point) ? first = middle + 1 : last = middle;
    }
    return first;
  }

  // A warp adds `term(slot, column)` over the edges of a point, each of its teams taking one.
  template <class T, class Term>
  GTSOPS_DEVICE void sum(int64_t point, const Teams& teams, const View<T>& out, Term term) const {
    const int64_t first = first_of(point);
    teams.sum_columns(out[point], out.width, [&](int64_t column) {
      T sum = 0;
      for (int64_t i = first + teams.mine(); i < count && ends[i] == uint64_t(point);
           i += teams.count()) {
        sum += term(slots[i], column);
      }
      return sum;
    });
  }
};

// Also queues assertions that both batches and the index are valid.
IncomingEdges incoming_edges(const Cuda& device, const Batch& clouds, const Batch& queries,
                             const View<const int64_t>& index);

}  // namespace gtsops::cuda
