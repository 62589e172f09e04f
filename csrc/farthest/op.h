// Farthest-point sampling: each pick is the point farthest from all earlier picks.
#pragma once

#include "common/device.h"
#include "common/view.h"

namespace gtsops {

inline constexpr char kBadStart[] = "start must be a point of its cloud";

// Ties go to the lowest index, and no point is picked twice. Points that are not finite are never
// picked. Every slot after a cloud's last pick, up to the capacity of its samples, gets -1.
template <class T>
struct Farthest {
  Clouds<T> clouds;
  Batch samples;               // Divides the elements of `index` among the clouds.
  View<const int64_t> starts;  // One a cloud, or one for all.
  bool wrap_starts;            // They are random numbers, to be taken modulo the cloud's size.
  View<int64_t> index;

  // Of a cloud that has points.
  GTSOPS_INLINE int64_t start_of(const Span& cloud) const {
    const int64_t start = starts.data[starts.width == 1 ? 0 : cloud.cloud];
    return wrap_starts ? start % cloud.size : start;
  }

  GTSOPS_INLINE bool has_valid_start(const Span& cloud) const {
    return cloud.size == 0 || uint64_t(start_of(cloud)) < uint64_t(cloud.size);
  }

  // A start that is not finite gives way to the first point that is; kNoPoint if there is none.
  GTSOPS_INLINE int32_t first_pick(const Span& cloud) const {
    const auto finite = [&](int64_t i) {
      return all_finite(clouds.points[cloud.start + i], clouds.dims());
    };
    if (cloud.size > 0 && finite(start_of(cloud))) return int32_t(start_of(cloud));
    for (int32_t i = 0; i < cloud.size; ++i) {
      if (finite(i)) return i;
    }
    return kNoPoint;
  }
};

template <class T, CpuLevel Level>
void run(const Farthest<T>&, Cpu<Level>);
template <class T>
void run(const Farthest<T>&, const Cuda&);

}  // namespace gtsops
