#include "warp.h"

#include "block.h"

namespace emulator {
namespace {

// The lane that `lane` reads from. Shuffles act within segments of `width` lanes.
unsigned shuffle_source(const Call& call, unsigned lane) {
  const unsigned width = call.control.width;
  const unsigned operand = call.control.operand % warpSize;  // The hardware reads five bits.
  const unsigned first = lane & ~(width - 1);
  const auto unless_past_segment = [&](unsigned to) { return to < first + width ? to : lane; };
  switch (call.operation) {
    case Operation::kShuffleXor:
      return unless_past_segment(lane ^ operand);
    case Operation::kShuffleDown:
      return unless_past_segment(lane + operand);
    case Operation::kShuffleUp:
      return lane >= first + operand ? lane - operand : lane;
    default:
      return first + (operand & (width - 1));
  }
}

void shuffle_values(Warp& warp, unsigned members) {
  for_each_bit(members, [&](int index) {
    Lane& lane = warp.lanes[index];
    const Call& call = lane.call;
    const int width = call.control.width;
    if (width < 1 || width > warpSize || (width & (width - 1)) != 0) {
      fail(lane, cudaErrorLaunchFailure, "invalid shuffle width %d in %s at %s:%d", width,
           call.name(), call.site.file, call.site.line);
    }
    const unsigned source = shuffle_source(call, index);
    if (!(members >> source & 1)) {
      fail(lane, cudaErrorLaunchFailure, "wrong lane mask: %s at %s:%d reads lane %u, which %s",
           call.name(), call.site.file, call.site.line, source,
           call.mask >> source & 1 ? "has exited" : "the mask omits");
    }
    lane.result = warp.lanes[source].call.value;
  });
}

unsigned lanes_holding(const Warp& warp, unsigned members, uint64_t value) {
  unsigned holders = 0;
  for_each_bit(members,
               [&](int i) { holders |= unsigned{warp.lanes[i].call.value == value} << i; });
  return holders;
}

void compute_results(Warp& warp, unsigned members, const Call& call) {
  Lane* lanes = warp.lanes;
  uint64_t common = call.value;
  switch (call.operation) {
    case Operation::kSyncThreads:
    case Operation::kSyncWarp:
      return;
    case Operation::kShuffle:
    case Operation::kShuffleXor:
    case Operation::kShuffleUp:
    case Operation::kShuffleDown:
      return shuffle_values(warp, members);
    case Operation::kMatchAny:
      return for_each_bit(members, [&](int i) {
        lanes[i].result = lanes_holding(warp, members, lanes[i].call.value);
      });
    case Operation::kBallot:
      common = lanes_holding(warp, members, true);
      break;
    case Operation::kAny:
      common = lanes_holding(warp, members, true) != 0;
      break;
    case Operation::kAll:
      common = lanes_holding(warp, members, true) == members;
      break;
    case Operation::kReduceMin:
      for_each_bit(members, [&](int i) { common = min(common, lanes[i].call.value); });
      break;
    case Operation::kReduceMax:
      for_each_bit(members, [&](int i) { common = max(common, lanes[i].call.value); });
      break;
  }
  for_each_bit(members, [&](int i) { lanes[i].result = common; });
}

// May miss a match: two translation units can each have a copy of a file's name.
bool obviously_same(const Call& a, const Call& b) {
  return a.site.file == b.site.file && a.site.line == b.site.line && a.operation == b.operation;
}

}  // namespace

const char* Call::name() const {
  static constexpr const char* kNames[] = {
      "__syncthreads",  "__syncwarp",       "__shfl_sync",       "__shfl_xor_sync",
      "__shfl_up_sync", "__shfl_down_sync", "__ballot_sync",     "__any_sync",
      "__all_sync",     "__match_any_sync", "__reduce_min_sync", "__reduce_max_sync"};
  return kNames[static_cast<int>(operation)];
}

void require_same_call(const Lane& a, const Lane& b) {
  const Call &ours = a.call, &theirs = b.call;
  if (obviously_same(ours, theirs)) return;
  if (ours.operation == theirs.operation && ours.site.line == theirs.site.line &&
      std::strcmp(ours.site.file, theirs.site.file) == 0) {
    return;
  }
  fail(a, cudaErrorLaunchFailure, "divergent %s: %s at %s:%d meets %s at %s:%d",
       ours.operation == Operation::kSyncThreads ? "barrier" : "collective", ours.name(),
       ours.site.file, ours.site.line, theirs.name(), theirs.site.file, theirs.site.line);
}

void Warp::complete_collective(const Lane& lane) {
  const Call& call = lane.call;
  if (!has_gathered(call.mask)) return;
  const unsigned members = call.mask & live;
  bool same_call = true;
  for (unsigned rest = members; rest != 0; rest &= rest - 1) {
    const Call& other = lanes[__builtin_ctz(rest)].call;
    if (other.mask != call.mask) return;  // That lane may finish its own collective, then join.
    same_call &= obviously_same(call, other);
  }
  if (!same_call) for_each_bit(members, [&](int i) { require_same_call(lane, lanes[i]); });
  compute_results(*this, members, call);
  in_collective &= ~members;
  runnable |= members;
}

}  // namespace emulator
