// Directions for the cosine metric, the same bit for bit on every device.
#pragma once

#include "common/device.h"
#include "common/distance.h"
#include "common/view.h"

namespace gtsops {

// Scales each row to unit length, with one more column: 1 for a row of zeros, which is then at a
// right angle to all the others, and otherwise 0. A row that is not finite gives NaN.
template <class T>
struct UnitRows {
  View<const T> rows;
  View<T> out;

  // `lanes` workers share the axes. `most(value)` gives each the greatest of theirs, and `meet()`
  // waits for them all.
  template <class Most, class Meet>
  GTSOPS_INLINE void write(int64_t row, int lane, int lanes, Most most, Meet meet) const {
    const T* const from = rows[row];
    T* const to = out[row];
    const int dims = int(rows.width);
    T largest = 0;
    for (int a = lane; a < dims; a += lanes) largest = greater(magnitude(from[a]), largest);
    largest = most(largest);
    const bool zero = largest == 0 && all_finite(from, dims);
    for (int a = lane; a < dims; a += lanes) to[a] = zero ? T(0) : from[a] / largest;
    if (lane == 0) to[dims] = zero;
    meet();
    const T length = root(sq_length(dims + 1, [&](int a) { return to[a]; }));
    meet();
    for (int a = lane; a < dims; a += lanes) to[a] /= length;
  }
};

template <class T, CpuLevel Level>
void run(const UnitRows<T>&, Cpu<Level>);
template <class T>
void run(const UnitRows<T>&, const Cuda&);

}  // namespace gtsops
