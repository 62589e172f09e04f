#include "common/cpu/blocks.h"
#include "common/cpu/edges.h"
#include "common/cpu/memory.h"
#include "group/op.h"

namespace gtsops::GTSOPS_LEVEL {
namespace {

template <class T>
void group(const Group<T>& op, int threads) {
  const int64_t k = op.index.width, channels = op.out.width;
  for_each_query(op.features.batch, op.queries, k * channels, threads, [&] {
    return [&, k, channels](const Span& span, int64_t query, bool real) {
      const Span cloud = span;
      const int64_t* const listed = op.index[query];
      const T* const features = op.features.points.data;
      T* const first = op.out[query * k];
      for_each_block<T>(0, channels, [=](auto block) {
        using Raw = typename decltype(block)::Raw;
        T* out = first;
        for (int64_t slot = 0; slot < k; ++slot, out += channels) {
          const int64_t row = real ? listed_row(cloud, listed[slot], query) : -1;
          GTSOPS_UNROLL for (int r = 0; r < block.kRegisters; ++r) {
            block.store(out, r, row < 0 ? Raw{} : block.load(features + row * channels, r));
          }
        }
      });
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
  GTSOPS_LEVEL::group(op, cpu.threads);
}

GTSOPS_INSTANTIATE_CPU(Group<float>);
GTSOPS_INSTANTIATE_CPU(Group<double>);

}  // namespace gtsops
