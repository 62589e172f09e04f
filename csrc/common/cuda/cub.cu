#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "common/cuda/cub.cuh"

namespace gtsops::cuda {

PairSorter::PairSorter(const Cuda& device, int64_t count, int key_bits)
    : keys(device.allocate<uint64_t>(4 * count)),
      sorted_keys(keys + count),
      values(reinterpret_cast<int64_t*>(keys + 2 * count)),
      sorted_values(values + count),
      stream_(static_cast<cudaStream_t>(device.stream)),
      count_(count),
      key_bits_(key_bits) {
  check(call(nullptr, scratch_bytes_));
  scratch_ = device.allocate_bytes(scratch_bytes_);
}

void PairSorter::sort() const {
  size_t bytes = scratch_bytes_;
  check(call(scratch_, bytes));
}

cudaError_t PairSorter::call(void* scratch, size_t& bytes) const {
  return cub::DeviceRadixSort::SortPairs(scratch, bytes, keys, sorted_keys, values, sorted_values,
                                         count_, 0, key_bits_, stream_);
}

void exclusive_sum_in_place(const Cuda& device, unsigned long long* values, int64_t count) {
  const auto stream = static_cast<cudaStream_t>(device.stream);
  size_t bytes = 0;
  check(cub::DeviceScan::ExclusiveSum(nullptr, bytes, values, values, count, stream));
  void* const scratch = device.allocate_bytes(bytes);
  check(cub::DeviceScan::ExclusiveSum(scratch, bytes, values, values, count, stream));
}

}  // namespace gtsops::cuda
