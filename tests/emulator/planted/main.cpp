// Usage: planted <order> <seed> <case>...
// Prints two lines for each case: its status, and its outputs.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "../runtime/schedule.h"
#include "case.h"

namespace gtsops::cuda {
namespace {

struct NamedCase {
  const char* name;
  Case run;
};

std::vector<NamedCase>& cases() {
  static std::vector<NamedCase> all;
  return all;
}

bool run_case(const char* name) {
  for (const NamedCase& candidate : cases()) {
    if (std::strcmp(candidate.name, name) != 0) continue;
    std::vector<Output> out(kOutputs);
    std::puts(cudaGetErrorString(candidate.run(out.data())));
    for (const Output value : out) std::printf("%lld ", value);
    std::puts("");
    return true;
  }
  std::fprintf(stderr, "no case named %s\n", name);
  return false;
}

}  // namespace

bool add_case(const char* name, Case run) {
  cases().push_back({name, run});
  return true;
}

}  // namespace gtsops::cuda

int main(int count, char** arguments) {
  if (count < 4) return EXIT_FAILURE;
  emulator_set_schedule(emulator::Order(std::atoi(arguments[1])), std::atoi(arguments[2]));
  for (int i = 3; i < count; ++i) {
    if (!gtsops::cuda::run_case(arguments[i])) return EXIT_FAILURE;
  }
  return EXIT_SUCCESS;
}
