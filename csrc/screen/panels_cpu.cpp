#include "screen/panels_cpu.h"

#include "common/cpu/transpose.h"

namespace gtsops::GTSOPS_LEVEL {

template <class T>
Panels<T>::Panels(const Clouds<T>& clouds, int64_t cloud, int threads)
    : points(clouds.points[clouds.batch.start(cloud)]),
      dims(clouds.dims()),
      pairs(int(ceil_div(dims, 2))),
      margins(dims, 0.52f * root(float(dims)) / kLength, 0x1p-24f),
      columns(int32_t(round_up(clouds.batch.size(cloud), kWidth))),
      centre(dims),
      values(int64_t{columns} * pairs),
      low(columns),
      width(columns),
      unit(columns) {
  const Span span = clouds.batch.span(cloud);
  for (int axis = 0; axis < dims; ++axis) centre[axis] = centre_along(axis, clouds.points, span);
  const int64_t stride = round_up(pairs, kLanes);
  constexpr int kVectorsPerTask = 256;
  parallel_workers(threads, columns / kLanes, kVectorsPerTask, [&] {
    return [&, rows = std::vector<int32_t>(kLanes * stride)](int64_t vector) mutable {
      const int64_t first = vector * kLanes;
      for (int64_t lane = 0, i = first; lane < kLanes; ++lane, ++i) {
        int16_t* const row = reinterpret_cast<int16_t*>(&rows[lane * stride]);
        const Rounded point =
            i < span.size ? round(points + i * dims, row) : Rounded{Norm::absent(), 0};
        low[i] = point.norm.low;
        width[i] = point.norm.width;
        unit[i] = point.unit;
      }
      int32_t* const out = &values[first / kWidth * kWidth * pairs + first % kWidth];
      for (int pair = 0; pair < pairs; pair += kQuad) {
        Indices quad[kQuad];
        load_columns([&](int lane) { return &rows[lane * stride + pair]; }, quad);
        for (int i = 0; i < std::min(kQuad, pairs - pair); ++i)
          quad[i].store(out + (pair + i) * kWidth);
      }
    };
  });
  size = int32_t(std::count_if(low.data(), low.data() + columns, [](float x) { return x == x; }));
}

template class Panels<float>;
template class Panels<double>;

}  // namespace gtsops::GTSOPS_LEVEL
