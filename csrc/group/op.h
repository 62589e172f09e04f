// Copies the features that each slot of an index names. `Ungroup` is its transpose.
#pragma once

#include "common/device.h"
#include "common/view.h"

namespace gtsops {

// Slots of -1, and every slot of a padding row, get zeros. Bits are copied, whatever they mean.
template <class T>
struct Group {
  Clouds<T> features;
  Batch queries;  // The rows of `index`.
  View<const int64_t> index;
  View<T> out;  // (queries * k, C)
};

template <class T, CpuLevel Level>
void run(const Group<T>&, Cpu<Level>);
template <class T>
void run(const Group<T>&, const Cuda&);

}  // namespace gtsops
