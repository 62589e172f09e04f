#include "common/bind.h"

#include "geoconv/op.h"

namespace gtsops {

template <class T>
static void bind_geoconv_for(py::module_& module) {
  using In = View<const T>;
  define<GeoConv<T>, Clouds<T>, double, bool, In, View<T>, View<T>>(module, "geoconv");
  define<GeoConvFeatureGradient<T>, Clouds<T>, double, bool, In, View<T>>(
      module, "geoconv_feature_gradient");
  define<GeoConvPointGradient<T>, Clouds<T>, double, bool, In, In, In, View<T>>(
      module, "geoconv_point_gradient");
}

void bind_geoconv(py::module_& module) {
  bind_geoconv_for<float>(module);
  bind_geoconv_for<double>(module);
}

}  // namespace gtsops
