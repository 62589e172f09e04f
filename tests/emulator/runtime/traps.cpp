#include "traps.h"

#include <cstdio>
#include <cstdlib>

#include "block.h"

namespace emulator {
namespace {

struct Trap {
  int signal;
  struct sigaction previous;
} traps[] = {{SIGSEGV, {}}, {SIGBUS, {}}, {SIGFPE, {}}};

// A fiber that has overflowed has no stack left for the handler.
alignas(16) char handler_stack[128 << 10];

void restore_handlers() {
  for (const Trap& trap : traps) sigaction(trap.signal, &trap.previous, nullptr);
}

void on_signal(int signal, siginfo_t* info, void*) {
  const Lane* lane = running_lane();
  // Not a kernel's doing: the instruction will fault again, for the process's own handler.
  if (lane == nullptr) return restore_handlers();
  if (signal == SIGFPE) fail(*lane, cudaErrorLaunchFailure, "integer division by zero");
  if (lane->fiber.guards(info->si_addr)) {
    fail(*lane, cudaErrorHardwareStackError, "stack overflow: a thread needs more than %zu KB",
         Fiber::kStackBytes >> 10);
  }
  fail(*lane, cudaErrorIllegalAddress, "illegal memory access at %p", info->si_addr);
}

}  // namespace

SignalTraps::SignalTraps() {
  ASAN_UNPOISON_MEMORY_REGION(handler_stack, sizeof(handler_stack));
  stack_t stack = {};
  stack.ss_sp = handler_stack;
  stack.ss_size = sizeof(handler_stack);
  sigaltstack(&stack, &previous_stack_);

  struct sigaction action = {};
  action.sa_sigaction = on_signal;
  // The handler does not return, so a signal blocked on entry would stay blocked.
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
  for (Trap& trap : traps) sigaction(trap.signal, &action, &trap.previous);
}

SignalTraps::~SignalTraps() {
  restore_handlers();
  sigaltstack(&previous_stack_, nullptr);
}

// The linker's --wrap option sends the calls of assert() and -fsanitize=alignment here.
extern "C" {

[[noreturn]] void __real___assert_fail(const char* condition, const char* file, unsigned line,
                                       const char* function);

[[noreturn]] void __wrap___assert_fail(const char* condition, const char* file, unsigned line,
                                       const char* function) {
  const Lane* lane = running_lane();
  if (lane == nullptr) __real___assert_fail(condition, file, line, function);
  fail(*lane, cudaErrorAssert, "device-side assert triggered: %s at %s:%u", condition, file, line);
}

// The start of UBSan's TypeMismatchData.
struct CheckedAccess {
  const char* file;
  unsigned line;
};

void __wrap___ubsan_handle_type_mismatch_v1(const CheckedAccess* access, const void* address) {
  // Under -fsanitize=undefined, g++ checks for null through the same handler.
  const char* fault = address == nullptr ? "illegal memory access at" : "misaligned address";
  if (const Lane* lane = running_lane()) {
    fail(*lane, address == nullptr ? cudaErrorIllegalAddress : cudaErrorMisalignedAddress,
         "%s %p at %s:%u", fault, address, access->file, access->line);
  }
  std::fprintf(stderr, "%s %p in host code at %s:%u\n", fault, address, access->file, access->line);
  std::abort();
}

}  // extern "C"
}  // namespace emulator
