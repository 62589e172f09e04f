#include "common/bind.h"

#include "moments/op.h"

namespace gtsops {

template <class T>
static void bind_moments_for(py::module_& module) {
  using In = View<const T>;
  using Out = View<T>;
  define<MomentItems<PoolMoments<T>>, In, In, In, int64_t, Out, Out, Out>(module, "pool_moments");
  define<MomentItems<NormAffine<T>>, In, In, In, In, int64_t, double, In, Out, Out, Out, Out, Out>(
      module, "norm_affine");
  define<MomentItems<NormGradient<T>>, In, In, In, In, int64_t, double, In, In, Out, Out, Out>(
      module, "norm_gradient");
}

void bind_moments(py::module_& module) {
  bind_moments_for<float>(module);
  bind_moments_for<double>(module);
}

}  // namespace gtsops
