// (squared distance, index) pairs in registers, a query a lane, and networks that sort them.
#pragma once

#include "common/cpu/vec.h"

namespace gtsops::GTSOPS_LEVEL {

// Keys are 64 bits wide, so the 16 lanes of a vector take this many registers.
inline constexpr int kKeyGroups = kLanes * 8 / kRegisterBytes;

template <class T>
struct Keys;

// The distance's bits above the index: one minimum and one maximum order a pair exactly. Even and
// odd lanes go to separate groups, which takes no shuffle.
template <>
struct Keys<float> {
  using Words = Register<uint64_t>::Raw;
#if defined(__SSE2__) && !defined(__AVX512F__)
  using Ordered = Register<double>;  // These levels have no minimum of 64-bit integers.
#else
  using Ordered = Register<int64_t>;
#endif
  // Keeps a zero distance from reading as a subnormal double, which a processor may flush.
  static constexpr uint64_t kBias = uint64_t{1} << 52;
  static constexpr uint64_t kLow = 0xffffffff;

  Ordered::Raw bits;

  static GTSOPS_INLINE Keys make(const Vec<float>& distances, int32_t index, int group) {
    const Words words = Words(distances.parts[group / 2]);
    return {Ordered::Raw((group % 2 ? words & ~kLow : words << 32) + (kBias | uint32_t(index)))};
  }

  static GTSOPS_INLINE void unpack(const Keys* groups, Vec<float>& distances, Indices& index) {
    GTSOPS_UNROLL for (int p = 0; p < kKeyGroups / 2; ++p) {
      const Words even = Words(groups[2 * p].bits) - kBias;
      const Words odd = Words(groups[2 * p + 1].bits) - kBias;
      distances.parts[p] = Register<float>::Raw(even >> 32 | (odd & ~kLow));
      index.parts[p] = Register<int32_t>::Raw((even & kLow) | odd << 32);
    }
  }

  friend GTSOPS_INLINE void order(Keys& first, Keys& second) {
    const Ordered::Raw least = Ordered::lesser(first.bits, second.bits);
    second.bits = Ordered::greater(first.bits, second.bits);
    first.bits = least;
  }
};

template <>
struct Keys<double> {
  using R = Register<double>;

  R::Raw distance;
  R::Raw index;  // As a double, which every level can compare.

  static GTSOPS_INLINE Keys make(const Vec<double>& distances, int32_t index, int group) {
    return {distances.parts[group], R::splat(index)};
  }

  static GTSOPS_INLINE void unpack(const Keys* groups, Vec<double>& distances, Indices& index) {
    for (int group = 0; group < kKeyGroups; ++group) {
      distances.parts[group] = groups[group].distance;
      for (int i = 0; i < R::kWidth; ++i) {
        index[group * R::kWidth + i] = int32_t(groups[group].index[i]);
      }
    }
  }

  friend GTSOPS_INLINE void order(Keys& first, Keys& second) {
    const Keys a = first, b = second;
    const auto swap =
        (b.distance < a.distance) | ((b.distance == a.distance) & (b.index < a.index));
    first = {R::lesser(a.distance, b.distance), swap ? b.index : a.index};
    second = {R::greater(a.distance, b.distance), swap ? a.index : b.index};
  }
};

// Batcher's odd-even merge of the two sorted halves of keys[First, First + Size), every Step-th.
template <int First, int Size, int Step, class K>
GTSOPS_INLINE void merge_halves(K* keys) {
  if constexpr (2 * Step < Size) {
    merge_halves<First, Size, 2 * Step>(keys);
    merge_halves<First + Step, Size, 2 * Step>(keys);
    GTSOPS_UNROLL for (int i = First + Step; i + Step < First + Size; i += 2 * Step) {
      order(keys[i], keys[i + Step]);
    }
  } else {
    order(keys[First], keys[First + Step]);
  }
}

template <int Size, int First = 0, class K>
GTSOPS_INLINE void sort_keys(K* keys) {
  if constexpr (Size > 1) {
    sort_keys<Size / 2, First>(keys);
    sort_keys<Size / 2, First + Size / 2>(keys);
    merge_halves<First, Size, 1>(keys);
  }
}

// Sorts keys that rise and then fall, or the reverse.
template <int Size, class K>
GTSOPS_INLINE void sort_bitonic(K* keys) {
  if constexpr (Size > 1) {
    GTSOPS_UNROLL for (int i = 0; i < Size / 2; ++i) order(keys[i], keys[i + Size / 2]);
    sort_bitonic<Size / 2>(keys);
    sort_bitonic<Size / 2>(keys + Size / 2);
  }
}

// Of two sorted runs, leaves the lowest keys in the list, sorted, and carries the others, bitonic.
template <int Size, int Stride, class K>
GTSOPS_INLINE void keep_lowest(K* list, K* carried) {
  K kept[Size];
  GTSOPS_UNROLL for (int i = 0; i < Size; ++i) {
    kept[i] = list[i * Stride];
    order(kept[i], carried[Size - 1 - i]);
  }
  sort_bitonic<Size>(kept);
  GTSOPS_UNROLL for (int i = 0; i < Size; ++i) list[i * Stride] = kept[i];
}

// Merges a block of keys into a sorted list of whole blocks and a tail, which keeps the lowest.
template <int Block, int Tail, int Stride, class K>
GTSOPS_INLINE void merge_into_list(K* list, int32_t whole_blocks, K* carried) {
  sort_keys<Block>(carried);
  for (int32_t block = 0; block < whole_blocks; ++block, list += Block * Stride) {
    keep_lowest<Block, Stride>(list, carried);
    sort_bitonic<Block>(carried);
  }
  keep_lowest<Tail, Stride>(list, carried);
}

}  // namespace gtsops::GTSOPS_LEVEL
