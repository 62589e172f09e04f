// Sums values, one for each slot of an index, into the rows that the slots name.
#pragma once

#include "common/device.h"
#include "common/view.h"

namespace gtsops {

// The transpose of a gather. Overwrites `out`, and every sum has a fixed order.
template <class T>
struct Ungroup {
  Batch clouds;               // The rows of `out`.
  Batch queries;              // The rows of `index`.
  View<const int64_t> index;  // Any slot may be -1.
  View<const T> grouped;      // (queries * k, C)
  View<T> out;
};

template <class T, CpuLevel Level>
void run(const Ungroup<T>&, Cpu<Level>);
template <class T>
void run(const Ungroup<T>&, const Cuda&);

}  // namespace gtsops
