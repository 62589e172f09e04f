// Turns what would end the process inside a kernel into a failed launch.
#pragma once

#include <signal.h>

namespace emulator {

// While one exists, a memory fault or a division by zero in a kernel fails the launch.
class SignalTraps {
 public:
  SignalTraps();
  ~SignalTraps();
  SignalTraps(const SignalTraps&) = delete;
  SignalTraps& operator=(const SignalTraps&) = delete;

 private:
  stack_t previous_stack_;
};

}  // namespace emulator
