#include "common/bind.h"

#include "knn/op.h"

namespace gtsops {

template <class T>
static void bind_knn_for(py::module_& module) {
  define<Knn<T>, Clouds<T>, Clouds<T>, bool, bool, Neighbors<T>, bool>(module, "knn");
  define<DistanceGradient<T>, Clouds<T>, Clouds<T>, View<const int64_t>, View<const T>, View<T>,
         View<T>, bool>(module, "distance_gradient");
}

void bind_knn(py::module_& module) {
  bind_knn_for<float>(module);
  bind_knn_for<double>(module);
}

}  // namespace gtsops
