// Covers any number of channels with few blocks of whole registers.
#pragma once

#include "common/cpu/register.h"

namespace gtsops::GTSOPS_LEVEL {

// Consecutive channels from `first`, `Count` to a register. The last register starts `overlap`
// channels early, so that it ends with the block. So load all of a block before storing any.
template <class T, int Bytes, int Registers = 1, int Count = Bytes / sizeof(T)>
struct Block {
  using R = Register<T, Bytes>;
  using Raw = typename R::Raw;
  static constexpr int kRegisters = Registers;
  static constexpr int kCount = Count;

  int64_t first;
  int64_t overlap = 0;

  GTSOPS_INLINE int64_t start(int r) const {
    return first + r * Count - (r == Registers - 1 ? overlap : 0);
  }
  // The lanes of a register before this one repeat channels of the register before it.
  GTSOPS_INLINE int first_own_lane(int r) const { return r == Registers - 1 ? int(overlap) : 0; }

  GTSOPS_INLINE Raw load(const T* row, int r) const {
    return R::template load<Count>(row + start(r));
  }
  GTSOPS_INLINE void store(T* row, int r, Raw values) const {
    R::template store<Count>(row + start(r), values);
  }

  // Adds `term(r)` to each register's channels of `row`.
  template <class Term>
  GTSOPS_INLINE void add(T* row, Term term) const {
    Raw sums[Registers];
    GTSOPS_UNROLL for (int r = 0; r < Registers; ++r) sums[r] = load(row, r) + term(r);
    GTSOPS_UNROLL for (int r = 0; r < Registers; ++r) store(row, r, sums[r]);
  }

  // Zeroes the lanes that repeat a channel.
  GTSOPS_INLINE Raw own_lanes(int r, Raw values) const {
    typename R::Integers lanes{};
    for (int i = 0; i < R::kWidth; ++i) lanes[i] = i;
    return r < Registers - 1 ? values : lanes >= first_own_lane(r) ? values : Raw{};
  }
};

// `size` is from one register's channels to four's.
template <class T, int Bytes, class Function>
GTSOPS_INLINE void with_block(int64_t first, int64_t size, Function function) {
  constexpr int kWidth = Bytes / sizeof(T);
  if (size > 3 * kWidth) return function(Block<T, Bytes, 4>{first, 4 * kWidth - size});
  if (size > 2 * kWidth) return function(Block<T, Bytes, 3>{first, 3 * kWidth - size});
  if (size > kWidth) return function(Block<T, Bytes, 2>{first, 2 * kWidth - size});
  function(Block<T, Bytes>{first});
}

// Calls `function(block)` on blocks that divide the channels [first, end) among them.
template <class T, class Function>
GTSOPS_INLINE void for_each_block(int64_t first, int64_t end, Function function) {
  constexpr int kWidth = Register<T>::kWidth;
  while (end - first >= kWidth) {
    // What is left for the last block must fill a register.
    const int64_t left = end - first;
    const int64_t size = left <= 4 * kWidth ? left : (left < 5 * kWidth ? 3 : 4) * kWidth;
    with_block<T, kRegisterBytes>(first, size, function);
    first += size;
  }
  const int64_t left = end - first;
  if constexpr (kRegisterBytes > 16) {
    if (left >= Register<T, 16>::kWidth) return with_block<T, 16>(first, left, function);
  }
  if constexpr (sizeof(T) == 4) {
    if (left == 3) return function(Block<T, 16, 1, 3>{first});
  }
  for (; first < end; ++first) function(Block<T, 16, 1, 1>{first});
}

}  // namespace gtsops::GTSOPS_LEVEL
