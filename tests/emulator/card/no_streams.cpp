// Preloaded over two functions of torch, so that autograd does not ask the driver about streams.
#include <optional>

namespace c10 {
enum class DeviceType : signed char;
}

namespace at::accelerator {

bool isAccelerator(c10::DeviceType) { return false; }

std::optional<c10::DeviceType> getAccelerator(bool) { return {}; }

}  // namespace at::accelerator
