// The order in which blocks, warps and lanes take their turns.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace emulator {

enum class Order { kForward, kReverse, kRandom };  // ORDERS in __init__.py follows this.

class Schedule {
 public:
  Schedule() = default;
  Schedule(Order order, uint64_t seed) : order_(order), state_(seed) {}

  bool interleaves_warps() const { return order_ == Order::kRandom; }

  // Chooses one of the set bits, which stand for the lanes of a warp or the warps of a block.
  int pick(unsigned candidates) {
    if (order_ == Order::kForward) return __builtin_ctz(candidates);
    if (order_ == Order::kReverse) return 31 - __builtin_clz(candidates);
    const unsigned start = random_below(32);
    const uint64_t twice = uint64_t{candidates} << 32 | candidates;
    return (start + __builtin_ctzll(twice >> start)) % 32;
  }

  std::vector<uint64_t> arrange(uint64_t count) {
    std::vector<uint64_t> turns(count);
    for (uint64_t i = 0; i < count; ++i) {
      turns[i] = order_ == Order::kReverse ? count - 1 - i : i;
      if (order_ == Order::kRandom) std::swap(turns[i], turns[random_below(i + 1)]);
    }
    return turns;
  }

 private:
  // Knuth's 64-bit linear congruential generator; only its high bits are good.
  uint64_t random_below(uint64_t bound) {
    state_ = state_ * 6364136223846793005u + 1442695040888963407u;
    return (state_ >> 32) * bound >> 32;
  }

  Order order_ = Order::kForward;
  uint64_t state_ = 0;
};

}  // namespace emulator

// Sets the schedule of all later launches. Python calls it through ctypes.
extern "C" [[gnu::visibility("default")]] void emulator_set_schedule(emulator::Order order,
                                                                     uint64_t seed);
