#include "common/bind.h"

#include "log_polar/op.h"

namespace gtsops {

template <class T>
static void bind_log_polar_for(py::module_& module) {
  define<LogPolar<T>, Clouds<T>, double, double, bool, Neighbors<T>>(module, "log_polar");
}

void bind_log_polar(py::module_& module) {
  bind_log_polar_for<float>(module);
  bind_log_polar_for<double>(module);
}

}  // namespace gtsops
