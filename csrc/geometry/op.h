// Local geometry: operators that work on each point's patch alone.
#pragma once

#include "common/device.h"
#include "geometry/adaptive.h"
#include "geometry/centroids.h"
#include "geometry/descriptor.h"
#include "geometry/normals.h"

namespace gtsops {

template <class T, class Work, CpuLevel Level>
void run(const OnPatches<T, Work>&, Cpu<Level>);
template <class T, class Work>
void run(const OnPatches<T, Work>&, const Cuda&);

template <class T, CpuLevel Level>
void run(const Centroids<T>&, Cpu<Level>);
template <class T>
void run(const Centroids<T>&, const Cuda&);

}  // namespace gtsops

#define GTSOPS_FOR_EACH_GEOMETRY_OP(INSTANTIATE, T) \
  INSTANTIATE(Centroids<T>);                        \
  INSTANTIATE(OnPatches<T, Adaptive>);              \
  INSTANTIATE(OnPatches<T, Normals<T>>);            \
  INSTANTIATE(OnPatches<T, NormalGradient<T>>);     \
  INSTANTIATE(OnPatches<T, Descriptor<T>>);         \
  INSTANTIATE(OnPatches<T, DescriptorGradient<T>>)
