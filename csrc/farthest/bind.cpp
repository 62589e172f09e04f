#include "common/bind.h"

#include "farthest/op.h"

namespace gtsops {

template <class T>
static void bind_farthest_for(py::module_& module) {
  define<Farthest<T>, Clouds<T>, Batch, View<const int64_t>, bool, View<int64_t>>(module,
                                                                                  "farthest");
}

void bind_farthest(py::module_& module) {
  bind_farthest_for<float>(module);
  bind_farthest_for<double>(module);
}

}  // namespace gtsops
