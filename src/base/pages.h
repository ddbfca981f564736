// Large arrays that come zeroed from the kernel and go straight back to it.
#pragma once

#include <cstddef>
#include <span>
#include <type_traits>
#include <utility>

namespace filprove {

// Throws kResource when the memory cannot be had. Null for no bytes.
void* map_pages(size_t bytes);
void unmap_pages(void* pages, size_t bytes);

// A fixed array whose elements start as zero bytes. Unlike a vector it touches no page until it is
// used, so threads that fill it share the page faults, and the allocator cannot hold on to it.
template <class T>
class Pages {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Pages() = default;
  explicit Pages(size_t size) : data_(static_cast<T*>(map_pages(size * sizeof(T)))), size_(size) {}
  Pages(Pages&& other) noexcept { *this = std::move(other); }
  Pages& operator=(Pages&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Pages() { unmap_pages(data_, size_ * sizeof(T)); }

  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] T* data() { return data_; }
  [[nodiscard]] const T* data() const { return data_; }
  T& operator[](size_t i) { return data_[i]; }
  const T& operator[](size_t i) const { return data_[i]; }
  [[nodiscard]] T* begin() { return data_; }
  [[nodiscard]] T* end() { return data_ + size_; }
  [[nodiscard]] const T* begin() const { return data_; }
  [[nodiscard]] const T* end() const { return data_ + size_; }

 private:
  T* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace filprove
