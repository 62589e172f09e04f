// Too little work to wake a thread for.
#include "common/cpu/level.h"
#include "moments/op.h"

namespace gtsops {

template <class Work, CpuLevel Level>
void run(const MomentItems<Work>& op, Cpu<Level>) {
  for (int64_t item = 0; item < op.work.items(); ++item) op.work.write(item);
}

GTSOPS_INSTANTIATE_CPU(MomentItems<PoolMoments<float>>);
GTSOPS_INSTANTIATE_CPU(MomentItems<PoolMoments<double>>);
GTSOPS_INSTANTIATE_CPU(MomentItems<NormAffine<float>>);
GTSOPS_INSTANTIATE_CPU(MomentItems<NormAffine<double>>);
GTSOPS_INSTANTIATE_CPU(MomentItems<NormGradient<float>>);
GTSOPS_INSTANTIATE_CPU(MomentItems<NormGradient<double>>);

}  // namespace gtsops
