// Only the rows that the rings left short are searched for.
#include <vector>

#include "common/cpu/memory.h"
#include "common/cpu/parallel.h"
#include "knn/op.h"
#include "mesh_neighbors/op.h"

namespace gtsops::GTSOPS_LEVEL {
namespace {

constexpr int64_t kFacesPerTask = 4096;  // About 20 us.
constexpr int64_t kRowsPerTask = 512;

// The finite points whose rows are not full, as a packed batch of queries.
template <class T>
struct ShortRows {
  std::vector<int64_t> rows, ends;
  std::vector<T> points;

  explicit ShortRows(const FillNearest<T>& op) {
    const int dims = op.clouds.dims();
    for (int64_t cloud = 0; cloud < op.clouds.batch.clouds; ++cloud) {
      const Span span = op.clouds.batch.span(cloud);
      for (int64_t row = span.start; row < span.start + span.size; ++row) {
        const T* const point = op.clouds.points[row];
        if (op.is_full(row) || !all_finite(point, dims)) continue;
        rows.push_back(row);
        points.insert(points.end(), point, point + dims);
      }
      ends.push_back(rows.size());
    }
  }

  Clouds<T> queries(int dims) const {
    const int64_t count = rows.size(), clouds = ends.size();
    return {{points.data(), count, dims, -1},
            {{ends.data(), 1, clouds, -1}, clouds, count, count, true}};
  }
};

template <class T>
void fill_nearest(const FillNearest<T>& op, Cpu<kLevel> cpu) {
  const ShortRows<T> lacking(op);
  const int64_t count = lacking.rows.size(), k = op.index.width;
  if (count == 0) return;

  // Enough, even if they include the point itself and all that its row holds.
  const int64_t width = std::min(k + 1, op.clouds.batch.longest);
  const Buffer<int64_t> index(count * width);
  const Buffer<T> sq_distance(count * width);
  const Neighbors<T> nearest{{index.data(), count, width, -1},
                             {sq_distance.data(), count, width, -1}};
  run(Knn<T>{op.clouds, lacking.queries(op.clouds.dims()), false, false, nearest}, cpu);

  parallel_workers(cpu.threads, count, kRowsPerTask, [&] {
    return [&, used = std::vector<bool>(op.clouds.batch.longest)](int64_t query) mutable {
      const int64_t row = lacking.rows[query], held = op.first_gap(row);
      const Span span = op.clouds.batch.span_of_row(row);
      int64_t* const slots = op.index[row];
      const auto mark = [&](bool value) {
        used[span.base + row - span.start] = value;
        for (int64_t slot = 0; slot < held; ++slot) used[slots[slot]] = value;
      };
      mark(true);
      for (int64_t rank = 0, slot = held; rank < width && slot < k; ++rank) {
        const int64_t point = nearest.index[query][rank];
        if (point >= 0 && !used[point]) slots[slot++] = point;
      }
      mark(false);
    };
  });
}

}  // namespace
}  // namespace gtsops::GTSOPS_LEVEL

namespace gtsops {

template <class T, CpuLevel Level>
void run(const FiniteFaces<T>& op, Cpu<Level> cpu) {
  GTSOPS_LEVEL::parallel_for(cpu.threads, op.faces.rows, GTSOPS_LEVEL::kFacesPerTask,
                             [&](int64_t number) { op.copy(number); });
}

template <class T, CpuLevel Level>
void run(const FillNearest<T>& op, Cpu<Level> cpu) {
  if (op.index.width > 0) GTSOPS_LEVEL::fill_nearest(op, cpu);
}

GTSOPS_INSTANTIATE_CPU(FiniteFaces<float>);
GTSOPS_INSTANTIATE_CPU(FiniteFaces<double>);
GTSOPS_INSTANTIATE_CPU(FillNearest<float>);
GTSOPS_INSTANTIATE_CPU(FillNearest<double>);

}  // namespace gtsops
