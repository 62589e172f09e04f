#include "common/bind_host.h"
#include "persistence/op.h"

namespace gtsops {

static IndexRows<4> rips_bars(Interrupt interrupt, View<const double> points, int dimension,
                              int cpu_level) {
  IndexRows<4> bars;
  run_on_cpu(RipsBars{interrupt, points, dimension, &bars}, Target{-1, 1, CpuLevel(cpu_level)});
  return bars;
}

void bind_persistence(py::module_& module) { define_host(module, "rips_bars", rips_bars); }

}  // namespace gtsops
