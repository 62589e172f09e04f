// gtsops._core: the kernels, and facts about how they were built.
#include "common/bind.h"

namespace gtsops {

void bind_knn(py::module_&);
void bind_unit_rows(py::module_&);
void bind_radius(py::module_&);
void bind_farthest(py::module_&);
void bind_group(py::module_&);
void bind_reduce(py::module_&);
void bind_interpolate(py::module_&);
void bind_log_polar(py::module_&);
void bind_rings(py::module_&);
void bind_geoconv(py::module_&);
void bind_ungroup(py::module_&);
void bind_edge_conv(py::module_&);
void bind_moments(py::module_&);
void bind_geometry(py::module_&);
void bind_persistence(py::module_&);
void bind_surface(py::module_&);
void bind_mesh_neighbors(py::module_&);

// The names of the levels that this processor can run, in the order of CpuLevel.
static py::tuple supported_cpu_levels() {
  py::list levels;
  levels.append("baseline");
#ifdef GTSOPS_X86
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2")) {
    levels.append("avx2");
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) {
      levels.append("avx512");
    }
  }
#endif
  return py::tuple(levels);
}

}  // namespace gtsops

PYBIND11_MODULE(_core, module) {
  using namespace gtsops;
  torch.load();
  module.attr("cpu_levels") = supported_cpu_levels();
  module.attr("compiler") = GTSOPS_COMPILER;
  module.attr("cuda_archs") = GTSOPS_CUDA_ARCHS;
  module.attr("cuda_toolkit") = GTSOPS_CUDA_TOOLKIT;
  bind_knn(module);
  bind_unit_rows(module);
  bind_radius(module);
  bind_farthest(module);
  bind_group(module);
  bind_reduce(module);
  bind_interpolate(module);
  bind_log_polar(module);
  bind_rings(module);
  bind_geoconv(module);
  bind_ungroup(module);
  bind_edge_conv(module);
  bind_moments(module);
  bind_geometry(module);
  bind_persistence(module);
  bind_surface(module);
  bind_mesh_neighbors(module);
}
