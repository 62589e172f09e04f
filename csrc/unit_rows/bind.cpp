#include "common/bind.h"

#include "unit_rows/op.h"

namespace gtsops {

void bind_unit_rows(py::module_& module) {
  define<UnitRows<float>, View<const float>, View<float>>(module, "unit_rows");
  define<UnitRows<double>, View<const double>, View<double>>(module, "unit_rows");
}

}  // namespace gtsops
