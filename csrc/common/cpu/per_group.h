// Something built for each cloud, or group of clouds, that threads then read.
#pragma once

#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "common/cpu/parallel.h"

namespace gtsops::GTSOPS_LEVEL {

// A thread builds a small thing sooner than it could fetch one from another core, and then finds it
// in its cache. So only large ones are `shared`.
template <class Built>
class PerGroup {
 public:
  PerGroup(int64_t groups, bool shared, int threads, std::function<Built(int64_t)> build)
      : groups_(groups), threads_(threads), build_(build), shared_(shared ? groups : 0) {
    parallel_for(threads, shared_.size(), 1, [&](int64_t group) { shared_[group] = build(group); });
  }

  // For one thread: a function from a group to what was built, valid until the next call.
  auto reader() const {
    return [this, own = std::optional<Built>(),
            owned = int64_t{-1}](int64_t group) mutable -> const Built& {
      if (!shared_.empty()) return *shared_[group];
      if (std::exchange(owned, group) != group) {
        own.reset();  // First, so that its memory is reused.
        own = build_(group);
      }
      return *own;
    };
  }

  // Of a loop over this many items in all. Long tasks keep threads to different groups.
  int64_t grain(int64_t items) const {
    constexpr int kTasksPerThread = 4;
    return std::max<int64_t>(1, groups_ > 1 ? ceil_div(items, threads_ * kTasksPerThread) : 1);
  }

 private:
  int64_t groups_;
  int threads_;
  std::function<Built(int64_t)> build_;
  std::vector<std::optional<Built>> shared_;
};

}  // namespace gtsops::GTSOPS_LEVEL
