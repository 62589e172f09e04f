#include "common/cpu/parallel.h"
#include "unit_rows/op.h"

namespace gtsops {

template <class T, CpuLevel Level>
void run(const UnitRows<T>& op, Cpu<Level> cpu) {
  constexpr int kValuesPerTask = 16384;
  GTSOPS_LEVEL::parallel_for(
      cpu.threads, op.rows.rows, ceil_div(kValuesPerTask, op.out.width),
      [&](int64_t row) { op.write(row, 0, 1, [](T own) { return own; }, [] {}); });
}

GTSOPS_INSTANTIATE_CPU(UnitRows<float>);
GTSOPS_INSTANTIATE_CPU(UnitRows<double>);

}  // namespace gtsops
