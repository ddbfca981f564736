// Hands out consecutive pieces of one region of device memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/error.h"

namespace filprove::cuda {

// A copy goes on from the same place, so passing it by value frees on return what the callee took.
class Arena {
 public:
  // An arena without memory, which only counts what is taken.
  Arena() = default;
  Arena(void* base, uint64_t size) : base_(static_cast<std::byte*>(base)), size_(size) {}

  template <class T>
  T* take(uint64_t count) {
    const uint64_t bytes = (count * sizeof(T) + kAlignment - 1) / kAlignment * kAlignment;
    if (bytes > left()) {
      fail(Fault::kResource, "the GPU's scratch memory is ", bytes - left(), " bytes too small");
    }
    T* piece = base_ == nullptr ? nullptr : reinterpret_cast<T*>(base_ + used_);
    used_ += bytes;
    return piece;
  }

  // An arena of its own, of at most this size.
  Arena split(uint64_t bytes) {
    bytes = bytes / kAlignment * kAlignment;
    return {take<std::byte>(bytes), bytes};
  }

  [[nodiscard]] uint64_t used() const { return used_; }
  [[nodiscard]] uint64_t left() const { return size_ - used_; }

  static constexpr uint64_t kAlignment = 256;

 private:
  std::byte* base_ = nullptr;
  uint64_t size_ = UINT64_MAX;
  uint64_t used_ = 0;
};

}  // namespace filprove::cuda
