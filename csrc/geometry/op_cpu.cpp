// A lane a patch: 16 consecutive rows are gathered once, and then worked on as vectors.
#include "common/cpu/edges.h"
#include "common/cpu/memory.h"
#include "common/cpu/vec.h"
#include "geometry/op.h"

namespace gtsops::GTSOPS_LEVEL {
namespace {

constexpr int kVectorsPerTask = 16;
constexpr int kPointsWorthAThread = 16384;

template <class T, class Work>
class VectorRows {
 public:
  using Real = Vec<double>;
  using Input = T;

  Span span;
  Vector3<Real> centre;
  Mask real;

  explicit VectorRows(const OnPatches<T, Work>& op) : op_(op), members_(op.index.width) {}

  void load(const Span& cloud, int32_t begin, int32_t end) {
    span = cloud;
    first_row_ = span.start + begin;
    lanes_ = end - begin;
    centre = Vector3<Real>::of([&](int axis) { return read(op_.clouds.points, axis); });
    real = is_finite(centre) & first_lanes(std::clamp(span.size - begin, 0, lanes_));
    for (int64_t slot = 0; slot < slots(); ++slot) gather(slot);
  }

  GTSOPS_INLINE int64_t slots() const { return op_.index.width; }
  GTSOPS_INLINE const Member<Real>& member(int64_t slot) const { return members_[slot]; }
  GTSOPS_INLINE int64_t member_row(int lane, int64_t slot) const {
    return op_.member_row(span, first_row_ + lane, slot);
  }

  template <class Function>
  GTSOPS_INLINE void for_each_row(Function function) const {
    for (int lane = 0; lane < lanes_; ++lane) function(lane, first_row_ + lane);
  }

  GTSOPS_INLINE Real read(const View<const T>& view, int column) const {
    return Real::gather(view[first_row_] + column, lesser(lane_numbers(), lanes_ - 1), view.width);
  }

 private:
  static GTSOPS_INLINE Mask is_finite(const Vector3<Real>& v) { return dot(v, v.zero()) == 0.0; }

  GTSOPS_INLINE void gather(int64_t slot) {
    const int32_t own = int32_t(first_row_ - span.start);
    const int listing = std::clamp(span.size - own, 0, lanes_);
    const int64_t* const column = op_.index[first_row_] + slot;
    Indices local(-1);
    for (int lane = 0; lane < listing; ++lane) {
      const int64_t listed = column[lane * slots()];
      if (member_row(lane, slot) < 0) refuse_index(listed, first_row_ + lane);
      local[lane] = listed < 0 ? -1 : int32_t(listed - span.base);
    }
    const Indices safe = greater(local, Indices(0));
    const T* const points = op_.clouds.points[span.start];
    const auto offset =
        Vector3<Real>::of([&](int a) { return Real::gather(points + a, safe, 3); }) - centre;
    const Mask present = (local >= 0) & is_finite(offset);
    members_[slot] = {select(present, offset, offset.zero()), present,
                      present & ~(local == lane_numbers() + own)};
  }

  const OnPatches<T, Work>& op_;
  Buffer<Member<Real>> members_;
  int64_t first_row_;
  int lanes_;
};

template <class T, class Work>
void on_patches(const OnPatches<T, Work>& op, int threads) {
  for_each_run_of_rows(op.clouds.batch, threads, kLanes, kVectorsPerTask, [&] {
    return
        [&, rows = VectorRows<T, Work>(op)](const Span& span, int32_t begin, int32_t end) mutable {
          rows.load(span, begin, end);
          op.work(Patch(rows));
        };
  });
}

template <class T>
void centroids(const Centroids<T>& op, int threads) {
  const Batch& batch = op.clouds.batch;
  parallel_for(threads, batch.clouds, grain_for(kPointsWorthAThread, batch.clouds, batch.rows),
               [&](int64_t cloud) {
                 const Vector3<double> mean =
                     op.of(batch.span(cloud), 0, 1, [](double sum) { return sum; });
                 std::copy_n(mean.x, 3, op.out[cloud]);
               });
}

}  // namespace
}  // namespace gtsops::GTSOPS_LEVEL

namespace gtsops {

template <class T, class Work, CpuLevel Level>
void run(const OnPatches<T, Work>& op, Cpu<Level> cpu) {
  GTSOPS_LEVEL::on_patches(op, cpu.threads);
}

template <class T, CpuLevel Level>
void run(const Centroids<T>& op, Cpu<Level> cpu) {
  GTSOPS_LEVEL::centroids(op, cpu.threads);
}

GTSOPS_FOR_EACH_GEOMETRY_OP(GTSOPS_INSTANTIATE_CPU, float);
GTSOPS_FOR_EACH_GEOMETRY_OP(GTSOPS_INSTANTIATE_CPU, double);

}  // namespace gtsops
