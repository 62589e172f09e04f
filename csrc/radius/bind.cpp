#include "common/bind.h"

#include "radius/op.h"

namespace gtsops {

template <class T>
static void bind_radius_for(py::module_& module) {
  define<RadiusSearch<T>, Clouds<T>, Clouds<T>, bool, bool, double, bool, Neighbors<T>>(
      module, "radius_search");
  define<RadiusCount<T>, Clouds<T>, Clouds<T>, bool, bool, double, View<int64_t>>(module,
                                                                                  "radius_count");
}

void bind_radius(py::module_& module) {
  bind_radius_for<float>(module);
  bind_radius_for<double>(module);
}

}  // namespace gtsops
