#include "common/bind_host.h"
#include "surface/op.h"

namespace gtsops {

void bind_surface(py::module_& module) {
  define_host(module, "advancing_front", advancing_front<float>);
  define_host(module, "advancing_front", advancing_front<double>);
}

}  // namespace gtsops
