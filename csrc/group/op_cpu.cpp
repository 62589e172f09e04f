#include "common/cpu/edges.h"
#include "common/cpu/memory.h"
#include "common/distance.h"
#include "group/op.h"

namespace gtsops::GTSOPS_LEVEL {
namespace {

template <class T, class Channels>
void group(const Group<T>& op, Channels channels, int threads) {
  const int64_t k = op.index.width;
  for_each_query(op.features.batch, op.queries, k * channels, threads, [&] {
    return [&](const Span& cloud, int64_t query, bool real) {
      const int64_t* const listed = op.index[query];
      const T* const features = op.features.points.data;
      T* out = op.out[query * k];
      for (int64_t slot = 0; slot < k; ++slot, out += channels) {
        const int64_t row = real ? listed_row(cloud, listed[slot], query) : -1;
        row < 0 ? memset(out, 0, channels * sizeof(T))
                : memcpy(out, features + row * channels, channels * sizeof(T));
      }
    };
  });
}

}  // namespace
}  // namespace gtsops::GTSOPS_LEVEL

namespace gtsops {

template <class T, CpuLevel Level>
void run(const Group<T>& op, Cpu<Level> cpu) {
  if (op.out.width == 0) return;
  GTSOPS_LEVEL::prefer_huge_pages(op.out);
  with_dims(op.features.dims(),
            [&](auto channels) { GTSOPS_LEVEL::group(op, channels, cpu.threads); });
}

GTSOPS_INSTANTIATE_CPU(Group<float>);
GTSOPS_INSTANTIATE_CPU(Group<double>);

}  // namespace gtsops
