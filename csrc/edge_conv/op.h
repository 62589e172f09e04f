// The values of edges z = u[j] + v[i], reduced without being stored: each centre's extreme, and the
// moments that a norm needs. `V` is T or a vector of T, and `Slots` as many 32-bit integers.
// The channels are a multiple of 16. An absent tensor has no rows.
#pragma once

#include "common/device.h"
#include "common/view.h"

namespace gtsops {

template <class T>
struct EdgeValues {
  Batch clouds, centres;  // Of equal, full clouds.
  View<const int64_t> index;
  View<const T> u, v;  // `v` may be absent.

  template <class V>
  GTSOPS_INLINE V centre_part(int64_t centre, int64_t channel) const {
    return v.rows ? load<V>(v[centre] + channel) : V(0);
  }
};

// Sums of a chunk of centres' edges, about a value among them, so that nothing cancels.
template <class V>
struct ChunkSums {
  V origin = 0, sum = 0, squares = 0;
};

template <class T>
struct EdgeExtremes {
  EdgeValues<T> edges;
  View<const T> signs;  // Each channel takes the first edge with the greatest sign * z.
  View<T> picked;       // Zero for a centre with no edges.
  View<int32_t> slots;  // -1 for those.
  // Each of these is absent unless the moments are wanted.
  View<T> centre_means;
  View<T> counts, means, variances;  // A row for each chunk of each cloud.

  GTSOPS_INLINE bool has_moments() const { return counts.rows > 0; }

  // The centres of one of a cloud's `chunks`.
  GTSOPS_INLINE Span chunk(int64_t number, int64_t chunks) const {
    const int64_t cloud = number / chunks, size = ceil_div(edges.centres.longest, chunks);
    const int64_t begin = lesser(number % chunks * size, edges.centres.longest);
    const int32_t own = int32_t(lesser(size, edges.centres.longest - begin));
    return {cloud, cloud * edges.centres.longest + begin, own, own, 0};
  }

  // `rows[slot]` is the neighbour's row or -1. Returns the number of edges. `fresh` starts the
  // sums.
  template <class V, class Slots, bool Moments, class Rows>
  GTSOPS_INLINE int32_t reduce(int64_t centre, int64_t channel, const Rows& rows, bool fresh,
                               ChunkSums<V>& sums) const {
    const int32_t k = int32_t(edges.index.width);
    int32_t first = 0;
    while (first < k && rows[first] < 0) ++first;
    if (first == k) {
      store(V(0), picked[centre] + channel);
      store(Slots(-1), slots[centre] + channel);
      if (Moments) store(V(0), centre_means[centre] + channel);
      return 0;
    }
    const T* const column = edges.u.data + channel;
    const int64_t width = edges.u.width;
    const V sign = load<V>(signs.data + channel), pivot = load<V>(column + rows[first] * width);
    V best = pivot * sign, sum = 0, sq_sum = 0;
    Slots best_slot = first;
    int32_t count = 1;
    for (int32_t slot = first + 1; slot < k; ++slot) {
      const int64_t row = rows[slot];
      if (row < 0) continue;
      const V value = load<V>(column + row * width), key = value * sign;
      const unsigned stays = (key <= best) | ~unsigned(best == best);  // So that NaN spreads.
      best = select(stays, best, key);
      best_slot = select(stays, best_slot, Slots(slot));
      ++count;
      if constexpr (Moments) {
        sum = sum + (value - pivot);
        sq_sum = sq_sum + (value - pivot) * (value - pivot);
      }
    }
    const V own = edges.template centre_part<V>(centre, channel);
    store(select(sign == V(0), pivot + best, best * sign) + own, picked[centre] + channel);
    store(best_slot, slots[centre] + channel);
    if constexpr (Moments) {
      const V step = sum * (1 / T(count)), mean = pivot + own + step;
      store(mean, centre_means[centre] + channel);
      if (fresh) sums = {mean, 0, 0};
      const V offset = mean - sums.origin;
      sums.sum = sums.sum + offset * T(count);
      sums.squares = sums.squares + (sq_sum - sum * step) + offset * offset * T(count);
    }
    return count;
  }

  template <class V>
  GTSOPS_INLINE void finish(int64_t chunk, int64_t channel, int64_t count,
                            const ChunkSums<V>& sums) const {
    const T share = 1 / T(greater<int64_t>(count, 1));
    const V step = sums.sum * share;
    store(sums.origin + step, means[chunk] + channel);
    store((sums.squares - sums.sum * step) * share, variances[chunk] + channel);
    if (channel == 0) counts.data[chunk] = T(count);
  }
};

// An edge's gradient is that of `picked` if it was picked, plus level + slope (z - mean).
template <class T>
struct EdgeGradient {
  EdgeValues<T> edges;
  View<const int32_t> slots;
  View<const T> grad_picked;
  View<const T> centre_means;           // Absent, like the next, if there were no moments.
  View<const T> levels, slopes, means;  // A row a cloud.
  View<T> grad_u, grad_v;

  GTSOPS_INLINE bool has_moments() const { return levels.rows > 0; }

  template <class V>
  GTSOPS_INLINE V through_moments(int64_t cloud, int64_t channel, const V& z) const {
    return load<V>(levels[cloud] + channel) +
           load<V>(slopes[cloud] + channel) * (z - load<V>(means[cloud] + channel));
  }

  template <class V>
  GTSOPS_INLINE void write_centre(int64_t cloud, int64_t centre, int64_t channel,
                                  int32_t count) const {
    V sum = count ? load<V>(grad_picked[centre] + channel) : V(0);
    if (count && has_moments()) {
      sum =
          sum + through_moments(cloud, channel, load<V>(centre_means[centre] + channel)) * T(count);
    }
    store(sum, grad_v[centre] + channel);
  }
};

template <class T, CpuLevel Level>
void run(const EdgeExtremes<T>&, Cpu<Level>);
template <class T>
void run(const EdgeExtremes<T>&, const Cuda&);

template <class T, CpuLevel Level>
void run(const EdgeGradient<T>&, Cpu<Level>);
template <class T>
void run(const EdgeGradient<T>&, const Cuda&);

}  // namespace gtsops
