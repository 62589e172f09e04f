// Stands in for CUB's radix sort of integer keys: stable, and on bits [begin_bit, end_bit) only.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>
#include <utility>
#include <vector>

#include "emulator/temp_storage.h"

namespace cub {

class DeviceRadixSort {
 public:
  template <typename Key, typename Value, typename Count>
  static cudaError_t SortPairs(void* temp, size_t& temp_bytes, const Key* keys_in, Key* keys_out,
                               const Value* values_in, Value* values_out, Count num_items,
                               int begin_bit = 0, int end_bit = kBits<Key>,
                               cudaStream_t = nullptr) {
    if (begin_bit < 0 || begin_bit > end_bit || end_bit > kBits<Key>) {
      return emulator::report(cudaErrorInvalidValue, "CUB cannot sort bits [%d, %d) of %d-bit keys",
                              begin_bit, end_bit, kBits<Key>);
    }
    const size_t count = num_items;
    return emulator::with_temp_storage(
        temp, temp_bytes, count * (sizeof(Key) + sizeof(Value)), [&] {
          if (overlap(keys_in, keys_out, count) || overlap(values_in, values_out, count)) {
            return emulator::report(cudaErrorInvalidValue, "CUB cannot sort in place");
          }
          std::vector<std::pair<uint64_t, size_t>> ranked(count);
          for (size_t i = 0; i < count; ++i)
            ranked[i] = {digits(keys_in[i], begin_bit, end_bit), i};
          std::sort(ranked.begin(), ranked.end());
          for (size_t i = 0; i < count; ++i) {
            keys_out[i] = keys_in[ranked[i].second];
            values_out[i] = values_in[ranked[i].second];
          }
          return cudaSuccess;
        });
  }

 private:
  template <typename Key>
  static constexpr int kBits = 8 * sizeof(Key);

  template <typename Key>
  static uint64_t digits(Key key, int begin_bit, int end_bit) {
    if (begin_bit == end_bit) return 0;
    uint64_t bits = std::make_unsigned_t<Key>(key);
    if (std::is_signed_v<Key>) bits ^= uint64_t{1} << (kBits<Key> - 1);  // Negative keys go first.
    return bits << (64 - end_bit) >> (64 - end_bit + begin_bit);
  }

  template <typename T>
  static bool overlap(const T* a, const T* b, size_t count) {
    return a < b + count && b < a + count;
  }
};

}  // namespace cub
