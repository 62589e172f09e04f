#include "common/bind.h"

#include "interpolate/op.h"

namespace gtsops {

template <class T>
static void bind_interpolate_for(py::module_& module) {
  define<InverseDistance<T>, View<const int64_t>, View<const T>, double, View<T>>(
      module, "inverse_distance");
  define<InverseDistanceGradient<T>, View<const T>, View<const T>, View<const T>, double, View<T>>(
      module, "inverse_distance_gradient");
}

void bind_interpolate(py::module_& module) {
  bind_interpolate_for<float>(module);
  bind_interpolate_for<double>(module);
}

}  // namespace gtsops
