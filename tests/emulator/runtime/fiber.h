// A stack, and the switch from one stack to another.
#pragma once

#include <cstddef>
#include <cstdint>

#include "asan.h"

// Suspends the caller in *from, and resumes *to, whose own call returns `message`.
extern "C" uint64_t emulator_switch_stacks(void** from, void* const* to, uint64_t message);

namespace emulator {

// A fiber that was never started stands for the host thread's own stack.
class Fiber {
 public:
  static constexpr size_t kStackBytes = 256 << 10;

  // Makes the next switch to this fiber call `entry`, whatever the fiber was doing. `entry` must
  // begin with finish_switch() and never return. Fails if there is no memory for the stack.
  bool restart(void (*entry)());

  bool guards(const void* address) const;

  uint64_t switch_to(Fiber& next, uint64_t message = 0) {
#ifdef EMULATOR_ASAN
    previous_ = this;
    __sanitizer_start_switch_fiber(&fake_stack_, next.bottom_, next.bytes_);
#endif
    message = emulator_switch_stacks(&stack_pointer_, &next.stack_pointer_, message);
    finish_switch();
    return message;
  }

  void finish_switch() {
#ifdef EMULATOR_ASAN
    // This is also how the bounds of the host's stack become known.
    __sanitizer_finish_switch_fiber(fake_stack_, &previous_->bottom_, &previous_->bytes_);
#endif
  }

 private:
  void* stack_pointer_ = nullptr;
  char* guard_ = nullptr;  // The stack lies just above its guard pages.
#ifdef EMULATOR_ASAN
  static inline Fiber* previous_;
  const void* bottom_ = nullptr;
  size_t bytes_ = 0;
  void* fake_stack_ = nullptr;
#endif
};

}  // namespace emulator
