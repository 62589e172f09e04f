#include "fiber.h"

#include <sys/mman.h>

#include <cstring>

// The switch pushes the callee-saved registers, changes stacks and pops the other fiber's. It
// leaves the floating-point control state alone, which kernels cannot change.
#define EMULATOR_DEFINE_SWITCH(body)     \
  asm(".pushsection .text\n"             \
      ".globl emulator_switch_stacks\n"  \
      ".hidden emulator_switch_stacks\n" \
      ".p2align 4\n"                     \
      "emulator_switch_stacks:\n" body ".popsection\n")

#if defined(__x86_64__)
// A jump, because `ret` would be predicted to go where the suspended fiber came from.
EMULATOR_DEFINE_SWITCH(
    "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
    "mov %rsp, (%rdi)\n"
    "mov (%rsi), %rsp\n"
    "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
    "mov %rdx, %rax\n"
    "pop %rcx\n"
    "jmp *%rcx\n");
constexpr size_t kFirstFrameWords = 8;  // The last is the entry function's null return address.
constexpr size_t kResumeAddressWord = 6;
#elif defined(__aarch64__)
EMULATOR_DEFINE_SWITCH(
    "stp x29, x30, [sp, -160]!\n"
    "stp x19, x20, [sp, 16]; stp x21, x22, [sp, 32]; stp x23, x24, [sp, 48]\n"
    "stp x25, x26, [sp, 64]; stp x27, x28, [sp, 80]\n"
    "stp d8, d9, [sp, 96]; stp d10, d11, [sp, 112]\n"
    "stp d12, d13, [sp, 128]; stp d14, d15, [sp, 144]\n"
    "mov x9, sp; str x9, [x0]\n"
    "ldr x9, [x1]; mov sp, x9\n"
    "ldp x19, x20, [sp, 16]; ldp x21, x22, [sp, 32]; ldp x23, x24, [sp, 48]\n"
    "ldp x25, x26, [sp, 64]; ldp x27, x28, [sp, 80]\n"
    "ldp d8, d9, [sp, 96]; ldp d10, d11, [sp, 112]\n"
    "ldp d12, d13, [sp, 128]; ldp d14, d15, [sp, 144]\n"
    "ldp x29, x9, [sp], 160\n"
    "mov x0, x2\n"
    "mov x30, xzr\n"  // Ends a backtrace at the entry function.
    "ret x9\n");
constexpr size_t kFirstFrameWords = 20;
constexpr size_t kResumeAddressWord = 1;
#else
#error "The emulator switches stacks on x86-64 and AArch64 only."
#endif

namespace emulator {
namespace {

// The widest step that -fstack-clash-protection takes without touching the stack.
constexpr size_t kGuardBytes = 64 << 10;

// Stacks that all began at the same offset in a page would compete for a few cache sets.
size_t next_stagger() {
  static size_t count = 0;
  return count++ * 5 % 64 * 64;
}

}  // namespace

bool Fiber::restart(void (*entry)()) {
  if (guard_ == nullptr) {
    void* memory = mmap(nullptr, kGuardBytes + kStackBytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED || mprotect(memory, kGuardBytes, PROT_NONE) != 0) return false;
    guard_ = static_cast<char*>(memory);
  }
  char* bottom = guard_ + kGuardBytes;
#ifdef EMULATOR_ASAN
  ASAN_UNPOISON_MEMORY_REGION(bottom, kStackBytes);  // Abandoned frames leave their red zones.
  bottom_ = bottom;
  bytes_ = kStackBytes;
#endif
  void* frame[kFirstFrameWords] = {};
  frame[kResumeAddressWord] = reinterpret_cast<void*>(entry);
  stack_pointer_ = bottom + kStackBytes - next_stagger() - sizeof(frame);
  std::memcpy(stack_pointer_, frame, sizeof(frame));
  return true;
}

bool Fiber::guards(const void* address) const {
  return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(guard_) < kGuardBytes;
}

}  // namespace emulator
