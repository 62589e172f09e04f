// Scratch memory, and help for the system with large outputs.
#pragma once

#include <memory>

#include "common/cpu/level.h"
#include "common/view.h"

#ifdef __linux__
#include <sys/mman.h>
#endif
#ifdef GTSOPS_SANITIZE
#include <sanitizer/asan_interface.h>
#endif

namespace gtsops::GTSOPS_LEVEL {

// Fresh memory is faulted in page by page, which can cost more than the kernel that fills it.
inline void prefer_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr uintptr_t kHugePage = 2 << 20;
  if (bytes < 2 * kHugePage) return;
  const uintptr_t begin = round_up(reinterpret_cast<uintptr_t>(data), kHugePage);
  const uintptr_t end = (reinterpret_cast<uintptr_t>(data) + bytes) / kHugePage * kHugePage;
  madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
#endif
}

template <class T>
void prefer_huge_pages(const View<T>& view) {
  prefer_huge_pages(view.data, view.rows * view.width * sizeof(T));
}

// An uninitialised array that starts on a cache line.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(int64_t count) {
    const size_t bytes = count * sizeof(T);
    // Aligning by hand is several times quicker than the aligned allocators.
    storage_.reset(new char[bytes + kLine]);
    data_ = reinterpret_cast<T*>(round_up(reinterpret_cast<uintptr_t>(storage_.get()), kLine));
    prefer_huge_pages(data_, bytes);
#ifdef GTSOPS_SANITIZE  // Or the room for aligning would hide an overrun by a whole vector.
    ASAN_POISON_MEMORY_REGION(storage_.get(), bytes + kLine);
    ASAN_UNPOISON_MEMORY_REGION(data_, bytes);
#endif
  }

  GTSOPS_INLINE T* data() const { return data_; }
  GTSOPS_INLINE T& operator[](int64_t position) const { return data_[position]; }

 private:
  static constexpr size_t kLine = 64;
  std::unique_ptr<char[]> storage_;
  T* data_ = nullptr;
};

}  // namespace gtsops::GTSOPS_LEVEL
