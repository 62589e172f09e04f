#include "common/bind.h"

#include "rings/op.h"

namespace gtsops {

void bind_rings(py::module_& module) {
  define<Rings, View<const int64_t>, Batch, View<const int64_t>, View<int64_t>>(module, "rings");
}

}  // namespace gtsops
