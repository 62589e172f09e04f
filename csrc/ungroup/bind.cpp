#include "common/bind.h"

#include "ungroup/op.h"

namespace gtsops {

template <class T>
static void bind_ungroup_for(py::module_& module) {
  define<Ungroup<T>, Batch, Batch, View<const int64_t>, View<const T>, View<T>>(module, "ungroup");
}

void bind_ungroup(py::module_& module) {
  bind_ungroup_for<float>(module);
  bind_ungroup_for<double>(module);
}

}  // namespace gtsops
