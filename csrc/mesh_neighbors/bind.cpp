#include "common/bind.h"

#include "mesh_neighbors/op.h"

namespace gtsops {

template <class T>
static void bind_mesh_neighbors_for(py::module_& module) {
  define<FiniteFaces<T>, Clouds<T>, View<const int64_t>, View<int64_t>>(module, "finite_faces");
  define<FillNearest<T>, Clouds<T>, View<int64_t>>(module, "fill_nearest");
}

void bind_mesh_neighbors(py::module_& module) {
  bind_mesh_neighbors_for<float>(module);
  bind_mesh_neighbors_for<double>(module);
}

}  // namespace gtsops
