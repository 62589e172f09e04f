#include "emulator/host_api.h"

#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <utility>

namespace {

thread_local int current_device = 0;
thread_local cudaError_t unread_error = cudaSuccess;
thread_local cudaError_t described_error = cudaSuccess;
thread_local char description[2048];

}  // namespace

cudaError_t emulator::report(cudaError_t error, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(description, sizeof(description), format, arguments);
  va_end(arguments);
  return unread_error = described_error = error;
}

const char* cudaGetErrorString(cudaError_t error) {
  if (error == cudaSuccess) return "no error";
  return error == described_error ? description : "emulated CUDA error";
}

cudaError_t cudaGetLastError() { return std::exchange(unread_error, cudaSuccess); }

cudaError_t cudaGetDevice(int* device) {
  *device = current_device;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  current_device = device;
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* memory, int value, size_t bytes, cudaStream_t) {
  if (bytes > 0) std::memset(memory, value, bytes);  // An empty tensor's address may be null.
  return cudaSuccess;
}
