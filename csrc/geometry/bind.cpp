#include "common/bind.h"

#include "geometry/op.h"

namespace gtsops {

template <class T, class Work, class... Fields>
static void define_on_patches(py::module_& module, const char* name) {
  define<OnPatches<T, Work>, Clouds<T>, View<const int64_t>, Fields...>(module, name);
}

template <class T>
static void bind_geometry_for(py::module_& module) {
  using In = View<const T>;
  using Out = View<T>;
  using Rows = View<int64_t>;
  define<Centroids<T>, Clouds<T>, View<double>>(module, "centroids");
  define_on_patches<T, Adaptive, int64_t, double, Rows>(module, "adaptive");
  define_on_patches<T, Normals<T>, View<const double>, bool, Out>(module, "normals");
  define_on_patches<T, NormalGradient<T>, In, In, Rows, Out>(module, "normal_gradient");
  define_on_patches<T, Descriptor<T>, In, Out>(module, "descriptor");
  define_on_patches<T, DescriptorGradient<T>, In, In, Out, Rows, Out>(module,
                                                                      "descriptor_gradient");
}

void bind_geometry(py::module_& module) {
  bind_geometry_for<float>(module);
  bind_geometry_for<double>(module);
}

}  // namespace gtsops
