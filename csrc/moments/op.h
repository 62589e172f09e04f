// A norm's arithmetic on means and variances. In torch's operators it is some sixty tiny launches.
#pragma once

#include "common/device.h"
#include "common/view.h"

namespace gtsops {

struct Pooled {
  double size, mean, variance;

  GTSOPS_INLINE double share_of(double part) const { return part / greater(size, 1.0); }
};

// A rectangle of rows and channels.
struct Cells {
  int64_t top, bottom, left, right;

  template <class Visit>
  GTSOPS_INLINE void for_each(Visit visit) const {
    for (int64_t row = top; row < bottom; ++row) {
      for (int64_t channel = left; channel < right; ++channel) visit(row, channel);
    }
  }
};

// A cell describes a set of values, whose size its row gives. Variances are biased, and an empty
// set's mean and variance are zero.
template <class T>
struct Moments {
  View<const T> sizes, means, variances;

  // Of the union of the cells' sets.
  GTSOPS_INLINE Pooled pooled(const Cells& cells) const {
    Pooled sum{0, 0, 0};
    cells.for_each([&](int64_t row, int64_t channel) {
      sum.size += sizes.data[row];
      sum.mean += double(sizes.data[row]) * means[row][channel];
    });
    const double mean = sum.share_of(sum.mean);
    cells.for_each([&](int64_t row, int64_t channel) {
      const double offset = means[row][channel] - mean;
      sum.variance += sizes.data[row] * (variances[row][channel] + offset * offset);
    });
    return {sum.size, mean, sum.share_of(sum.variance)};
  }
};

// Pools each cloud's rows into fewer. An item is a cell of the result.
template <class T>
struct PoolMoments {
  Moments<T> parts;
  int64_t clouds;
  View<T> sizes, means, variances;

  GTSOPS_INLINE int64_t items() const { return means.rows * means.width; }

  GTSOPS_INLINE void write(int64_t item) const {
    const int64_t row = item / means.width, channel = item % means.width;
    const int64_t before = parts.means.rows / clouds, after = means.rows / clouds;
    const int64_t step = ceil_div(before, after), first = row / after * before;
    const int64_t top = first + row % after * step, bottom = lesser(top + step, first + before);
    const Pooled set = parts.pooled({top, bottom, channel, channel + 1});
    means.data[item] = T(set.mean);
    variances.data[item] = T(set.variance);
    if (channel == 0) sizes.data[row] = T(set.size);
  }
};

// A norm, given moments with a row a cloud. An item is a set that it normalises: one channel of
// all the clouds, or with `groups`, one group of one cloud.
template <class T>
struct NormSets {
  Moments<T> moments;
  View<const T> weight;  // It may be absent, and then has no rows.
  int64_t groups;
  double eps;

  GTSOPS_INLINE int64_t items() const {
    return groups ? moments.means.rows * groups : moments.means.width;
  }

  GTSOPS_INLINE Cells cells(int64_t item) const {
    if (!groups) return {0, moments.means.rows, item, item + 1};
    const int64_t cloud = item / groups, width = moments.means.width / groups;
    return {cloud, cloud + 1, item % groups * width, (item % groups + 1) * width};
  }

  GTSOPS_INLINE double gain(const Pooled& set) const { return 1 / root(set.variance + eps); }

  GTSOPS_INLINE T weight_of(int64_t channel) const {
    return weight.rows ? weight.data[channel] : 1;
  }
};

// The norm as (x - mean) * scale + shift: one row, or with groups a row a cloud.
template <class T>
struct NormAffine {
  NormSets<T> norm;
  View<const T> bias;  // It may be absent.
  View<T> means, scales, shifts;
  // Without groups, for running statistics: a row of means and one of unbiased variances, and 1.
  // All are 0 if there were fewer than two values, which have no variance to learn from.
  View<T> seen, learns;

  GTSOPS_INLINE int64_t items() const { return norm.items(); }

  GTSOPS_INLINE void write(int64_t item) const {
    const Cells cells = norm.cells(item);
    const Pooled set = norm.moments.pooled(cells);
    const double gain = norm.gain(set);
    for (int64_t channel = cells.left; channel < cells.right; ++channel) {
      means[cells.top][channel] = T(set.mean);
      scales[cells.top][channel] = T(gain * norm.weight_of(channel));
      shifts[cells.top][channel] = bias.rows ? bias.data[channel] : 0;
    }
    if (norm.groups) return;
    const bool enough = set.size > 1;
    seen[0][item] = enough ? T(set.mean) : 0;
    seen[1][item] = enough ? T(set.variance * set.size / (set.size - 1)) : 0;
    if (item == 0) learns.data[0] = enough;
  }
};

// The affine map's mean counts as a constant, and its gradient arrives through the shift, which
// saves a sum over all the values.
template <class T>
struct NormGradient {
  NormSets<T> norm;
  View<const T> grad_scales, grad_shifts;
  View<T> grad_means, grad_variances;
  View<T> grad_weights;  // With groups, a term for each cloud.

  GTSOPS_INLINE int64_t items() const { return norm.items(); }

  GTSOPS_INLINE void write(int64_t item) const {
    const Cells cells = norm.cells(item);
    const Pooled set = norm.moments.pooled(cells);
    const double gain = norm.gain(set);
    double grad_mean = 0, grad_variance = 0;
    for (int64_t channel = cells.left; channel < cells.right; ++channel) {
      const double scale = gain * norm.weight_of(channel);
      grad_mean -= scale * grad_shifts[cells.top][channel];
      grad_variance -= scale * gain * gain / 2 * grad_scales[cells.top][channel];
      grad_weights[cells.top][channel] = T(gain * grad_scales[cells.top][channel]);
    }
    const double unit = set.share_of(1);
    cells.for_each([&](int64_t row, int64_t channel) {
      const double share = unit * norm.moments.sizes.data[row];
      const double offset = norm.moments.means[row][channel] - set.mean;
      grad_means[row][channel] = T(share * (grad_mean + 2 * grad_variance * offset));
      grad_variances[row][channel] = T(share * grad_variance);
    });
  }
};

// Any of the three, which differ only in what an item writes.
template <class Work>
struct MomentItems {
  Work work;
};

template <class Work, CpuLevel Level>
void run(const MomentItems<Work>&, Cpu<Level>);
template <class Work>
void run(const MomentItems<Work>&, const Cuda&);

}  // namespace gtsops
