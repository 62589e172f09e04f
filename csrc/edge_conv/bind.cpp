#include "common/bind.h"

#include "edge_conv/op.h"

namespace gtsops {

template <class T>
static void bind_edge_conv_for(py::module_& module) {
  using In = View<const T>;
  using Out = View<T>;
  using Index = View<const int64_t>;
  define<EdgeExtremes<T>, Batch, Batch, Index, In, In, In, Out, View<int32_t>, Out, Out, Out, Out>(
      module, "edge_extremes");
  define<EdgeGradient<T>, Batch, Batch, Index, In, In, View<const int32_t>, In, In, In, In, In, Out,
         Out>(module, "edge_gradient");
}

void bind_edge_conv(py::module_& module) {
  bind_edge_conv_for<float>(module);
  bind_edge_conv_for<double>(module);
}

}  // namespace gtsops
