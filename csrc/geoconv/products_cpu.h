// For each half-axis, a tile is a small matrix of weights. The output and the gradient of the
// features are both products of those matrices with rows of channels.
#pragma once

#include "geoconv/tiles_cpu.h"

namespace gtsops::GTSOPS_LEVEL {

// Forward, six slices of each candidate sum into one row of each centre. `Backward`, the roles
// swap: one row of each candidate goes into six slices of each centre.
template <class T, bool Backward>
class TileProducts {
 public:
  TileProducts(const Weighting<T>& weighting, const View<const T>& in, const View<T>& out)
      : weighting_(weighting), in_(in), out_(out), sides_(kHalfAxes) {}

  // A tile that is not the first of its centres adds to their results.
  GTSOPS_INLINE void add(const Tile<T>& tile) {
    weigh(tile);
    for (int side = 0; side < (Backward ? kHalfAxes : 1); ++side) {
      multiply_from<kBlockBytes>(tile, side, 0);
    }
  }

  // The sum of w over a centre's tiles so far.
  GTSOPS_INLINE T total(int centre) const { return totals_[centre].sum(); }

 private:
  // Adds nothing to a finite row, and can be told from the zero weight of a true pair.
  static constexpr T kNotPaired = T(-0.0);
  // With the centres, these fill half the registers with sums.
  static constexpr int kBlockBytes = (kRegisterBytes == 64 ? 4 : 2) * kRegisterBytes;

  struct Side {
    alignas(64) T weight[kCentres][kTileRoom + kLanes];
    int32_t columns[kTileRoom + kLanes];  // The candidates that some centre is paired with.
    int count;
  };

  void weigh(const Tile<T>& tile) {
    const Weighting<T> weighting = weighting_;
    Side* const sides = sides_.data();
    Vec<T> sums[kCentres] = {};
    int counts[kHalfAxes] = {};
    for (int first = 0; first < tile.candidates; first += kLanes) {
      Mask used[kHalfAxes] = {};
      GTSOPS_UNROLL for (int centre = 0; centre < kCentres; ++centre) {
        Vec<T> e[3];
        tile.offsets(centre, first, e);
        const Mask inside = weighting.in_range(e);
        const auto terms = weighting.terms(e);
        if (!Backward) sums[centre] = select(inside, sums[centre] + terms.weight, sums[centre]);
        GTSOPS_UNROLL for (int a = 0; a < 3; ++a) {
          const Vec<T> weight = terms.weight * terms.share[a];
          const Mask negative = inside & (Backward ? e[a] > T(0) : e[a] < T(0));
          GTSOPS_UNROLL for (int side = 2 * a; side < 2 * a + 2; ++side) {
            const Mask paired = side % 2 ? negative : inside ^ negative;
            select(paired, weight, kNotPaired).store(sides[side].weight[centre] + first);
            used[side] |= paired;
          }
        }
      }
      const Indices numbers = lane_numbers() + first;
      GTSOPS_UNROLL for (int side = 0; side < kHalfAxes; ++side) {
        int32_t* const columns = sides[side].columns;
        counts[side] = int(numbers.compress(used[side], columns + counts[side]) - columns);
      }
    }
    GTSOPS_UNROLL for (int side = 0; side < kHalfAxes; ++side) sides[side].count = counts[side];
    GTSOPS_UNROLL for (int centre = 0; centre < kCentres; ++centre) {
      totals_[centre] = tile.first ? sums[centre] : totals_[centre] + sums[centre];
    }
  }

  // Covers the channels with blocks of halving width, down to a single one.
  template <int Bytes>
  GTSOPS_INLINE void multiply_from(const Tile<T>& tile, int side, int64_t channel) const {
    constexpr int kChannels = Bytes / sizeof(T);
    for (; channel + kChannels <= out_.width; channel += kChannels) {
      if (!multiply<Bytes, false>(tile, side, channel)) multiply<Bytes, true>(tile, side, channel);
    }
    if constexpr (kChannels > 1) {
      if (channel < out_.width) multiply_from<Bytes / 2>(tile, side, channel);
    }
  }

  // A row that is not finite would spoil the centres that it is not paired with. Unless `Careful`,
  // that is only noticed, and then nothing is written and the result is false.
  template <int Bytes, bool Careful>
  __attribute__((noinline)) bool multiply(const Tile<T>& tile, int first_side,
                                          int64_t channel) const {
    using R = Register<T, std::clamp(Bytes, 16, kRegisterBytes)>;
    using Raw = typename R::Raw;
    constexpr int kRegisters = int(ceil_div(Bytes, sizeof(Raw)));
    constexpr int kWidth = Bytes / kRegisters / sizeof(T);
    constexpr int kInSlices = Backward ? 1 : kHalfAxes, kOutSlices = kHalfAxes / kInSlices;

    Raw sums[kCentres][kRegisters] = {};
    for (int slice = 0; slice < kInSlices; ++slice) {
      const Side& side = sides_[first_side + slice];
      const T* const rows = in_[tile.start * kInSlices + slice] + channel;
      const int64_t stride = kInSlices * in_.width;
      for (int i = 0; i < side.count; ++i) {
        const int64_t column = side.columns[i];
        const T* const row = rows + tile.index[column] * stride;
        Raw values[kRegisters];
        GTSOPS_UNROLL for (int r = 0; r < kRegisters; ++r) {
          values[r] = R::template load<kWidth>(row + r * kWidth);
        }
        GTSOPS_UNROLL for (int centre = 0; centre < kCentres; ++centre) {
          const T weight = side.weight[centre][column];
          if (Careful && std::signbit(weight)) continue;
          GTSOPS_UNROLL for (int r = 0; r < kRegisters; ++r) {
            sums[centre][r] = R::multiply_add(R::splat(weight), values[r], sums[centre][r]);
          }
        }
      }
    }
    if (!Careful) {
      // Every centre multiplies every row, so the first shows it.
      Raw all{};
      GTSOPS_UNROLL for (int r = 0; r < kRegisters; ++r) all += sums[0][r];
      if (!R::finite(all)) return false;
    }
    GTSOPS_UNROLL for (int centre = 0; centre < kCentres; ++centre) {
      if (centre >= tile.centres) break;
      T* const out = out_[tile.row[centre] * kOutSlices + first_side] + channel;
      GTSOPS_UNROLL for (int r = 0; r < kRegisters; ++r) {
        if (!tile.first) sums[centre][r] += R::template load<kWidth>(out + r * kWidth);
        R::template store<kWidth>(out + r * kWidth, sums[centre][r]);
      }
    }
    return true;
  }

  Weighting<T> weighting_;
  View<const T> in_;
  View<T> out_;
  Buffer<Side> sides_;
  Vec<T> totals_[kCentres] = {};
};

}  // namespace gtsops::GTSOPS_LEVEL
