// The edges that an index lists, sorted by the point that they end at. A sum over a point's edges
// is then a gather: repeatable, with no atomics.
#pragma once

#include "common/cuda/pack.cuh"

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
  GTSOPS_DEVICE ListedRows(const Span& cloud, const int64_t* listed)
      : cloud_(cloud), listed_(listed) {}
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

// A warp counts the slots of a row that are not padding.
GTSOPS_DEVICE int32_t count_listed(const View<const int64_t>& index, int64_t query) {
  int32_t count = 0;
  for (int64_t slot = lane_id(); slot < index.width; slot += kWarpSize)
    count += index[query][slot] >= 0;
  return warp_sum(count);
}

struct IncomingEdges {
  const uint64_t* ends;   // Ascending. Padding ends past the last point.
  const int64_t* places;  // The index's row above the slot, so that no division parts them.
  int64_t count;
  int slot_bits;

  // Each step of the search loads 32 evenly spaced ends, a lane each.
  GTSOPS_DEVICE int64_t first_of(int64_t point) const {
    int64_t first = 0;
    for (int64_t last = count; first < last;) {
      const int64_t step = ceil_div(last - first, kWarpSize);
      const int64_t probe = first + (lane_id() + 1) * step - 1;
      first += __popc(ballot(probe < last && ends[probe] < uint64_t(point))) * step;
      last = lesser(first + step - 1, last);
    }
    return first;
  }

  // A warp adds the packs `term(query, slot, column)` over a point's edges, a team taking an edge.
  template <int Width, class T, class Term>
  GTSOPS_DEVICE void sum(int64_t point, const Teams& teams, const View<T>& out, Term term) const {
    const int64_t first = first_of(point), last = first_of(point + 1);
    const int64_t columns = out.width / Width, slot_mask = (int64_t{1} << slot_bits) - 1;
    for (int64_t start = 0; start < columns; start += teams.width()) {
      const int64_t column = lesser(start + teams.member(), columns - 1);
      Pack<T, Width> sum{};
      const auto add = [&](int64_t place) {
        sum.add(1, term(place >> slot_bits, place & slot_mask, column));
      };
      // Two edges a turn, so that their loads overlap.
      int64_t i = first + teams.mine();
      for (; i + teams.count() < last; i += 2 * teams.count()) {
        const int64_t place = places[i], next = places[i + teams.count()];
        add(place), add(next);
      }
      if (i < last) add(places[i]);
      sum = sum.summed_over(teams, 1);
      if (teams.mine() == 0 && start + teams.member() < columns) {
        packs<Width>(out[point])[column] = sum;
      }
    }
  }
};

// Also queues assertions that both batches and the index are valid.
IncomingEdges incoming_edges(const Cuda& device, const Batch& clouds, const Batch& queries,
                             const View<const int64_t>& index);

}  // namespace gtsops::cuda
