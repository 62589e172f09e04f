#include "common/bind.h"

#include "group/op.h"

namespace gtsops {

template <class T>
static void bind_group_for(py::module_& module) {
  define<Group<T>, Clouds<T>, Batch, View<const int64_t>, View<T>>(module, "group");
}

void bind_group(py::module_& module) {
  bind_group_for<float>(module);
  bind_group_for<double>(module);
}

}  // namespace gtsops
