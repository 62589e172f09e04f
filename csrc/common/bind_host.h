// The Python boundary of host-only geometry.
#pragma once

#include <pybind11/numpy.h>

#include "common/bind.h"
#include "common/host.h"

namespace gtsops {

// Defines `name(stop, arguments...)`, which runs `function` without the GIL and returns its rows as
// an int64 array.
template <size_t Width, class... Arguments>
void define_host(py::module_& module, const char* name,
                 IndexRows<Width> (*function)(Interrupt, Arguments...)) {
  module.def(name, [function](View<const int64_t> stop, Arguments... arguments) {
    (check(Target{-1}, arguments), ...);
    IndexRows<Width> rows;
    {
      const py::gil_scoped_release unlocked;
      rows = function(Interrupt{stop.data}, arguments...);
    }
    py::array_t<int64_t> result({rows.size(), Width});
    int64_t* out = result.mutable_data();
    for (const auto& row : rows) out = std::copy(row.begin(), row.end(), out);
    return result;
  });
}

}  // namespace gtsops
