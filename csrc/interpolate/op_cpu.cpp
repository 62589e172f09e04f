#include "common/cpu/parallel.h"
#include "interpolate/op.h"

namespace gtsops {

constexpr int kRowsPerTask = 2048;

template <class T, CpuLevel Level>
void run(const InverseDistance<T>& op, Cpu<Level> cpu) {
  GTSOPS_LEVEL::parallel_for(cpu.threads, op.out.rows, kRowsPerTask, op);
}

template <class T, CpuLevel Level>
void run(const InverseDistanceGradient<T>& op, Cpu<Level> cpu) {
  GTSOPS_LEVEL::parallel_for(cpu.threads, op.out.rows, kRowsPerTask, op);
}

GTSOPS_INSTANTIATE_CPU(InverseDistance<float>);
GTSOPS_INSTANTIATE_CPU(InverseDistance<double>);
GTSOPS_INSTANTIATE_CPU(InverseDistanceGradient<float>);
GTSOPS_INSTANTIATE_CPU(InverseDistanceGradient<double>);

}  // namespace gtsops
