#include "common/bind.h"

#include "reduce/op.h"

namespace gtsops {

template <class T>
static void bind_reduce_for(py::module_& module) {
  define<Reduce<T>, Clouds<T>, Batch, View<const int64_t>, View<const T>, int, View<T>>(module,
                                                                                        "reduce");
  define<ReduceGradient<T>, Clouds<T>, Batch, View<const int64_t>, View<const T>, int,
         View<const T>, View<T>, View<T>>(module, "reduce_gradient");
}

void bind_reduce(py::module_& module) {
  bind_reduce_for<float>(module);
  bind_reduce_for<double>(module);
}

}  // namespace gtsops
