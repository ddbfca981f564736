// The CUDA runtime's stand-in for tests: two small cards whose memory is the host's and whose
// streams do their work at once. It shows errors of arithmetic and indexing, not of ordering.
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <numeric>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/work.h"
#include "cuda/device/card_info.h"
#include "cuda/device/runtime.h"
#include "cuda/emulated_runtime.h"

namespace filprove::cuda {
namespace {

thread_local int selected = 0;

// Of the pieces of memory that are given out or pinned.
class Sizes {
 public:
  void add(void* piece, size_t bytes) {
    const std::scoped_lock lock(mutex_);
    sizes_[piece] = bytes;
  }
  size_t remove(void* piece) {
    const std::scoped_lock lock(mutex_);
    return sizes_.extract(piece).mapped();
  }

 private:
  std::mutex mutex_;
  std::map<void*, size_t> sizes_;
};

Sizes& sizes() {
  static Sizes all;
  return all;
}

Clock::time_point time_of(const Handle& handle) {
  return *static_cast<const Clock::time_point*>(handle.get());
}

}  // namespace

EmulatedHost& emulated_host() {
  static EmulatedHost host;
  return host;
}

Survey survey() {
  constexpr uint64_t kBytes = EmulatedCard::kBytes;
  return {true, "none", {{0, "emulated", kBytes, 90, ""}, {1, "emulated", kBytes, 90, ""}}, ""};
}
void select_device(int ordinal) { selected = ordinal; }
Traits device_traits() { return {1, 1.7e9, 2.5e10, 2048, 98 << 10}; }
MemoryState device_memory() {
  const EmulatedCard& card = emulated_host().cards.at(selected);
  const uint64_t taken = card.allocated_bytes + card.foreign_bytes;
  return {EmulatedCard::kBytes - std::min(taken, EmulatedCard::kBytes), EmulatedCard::kBytes};
}

void* device_allocate(size_t bytes) {
  EmulatedCard& card = emulated_host().cards.at(selected);
  if (bytes > device_memory().free_bytes || bytes > card.largest_allocation) return nullptr;
  void* memory = std::aligned_alloc(256, (bytes + 255) / 256 * 256);
  sizes().add(memory, bytes);
  card.allocated_bytes += bytes;
  // Device memory does not come zeroed either.
  return std::memset(memory, 0xa5, std::min<size_t>(bytes, size_t{32} << 20));
}
void device_free(int ordinal, void* pointer) noexcept {
  emulated_host().cards[ordinal].allocated_bytes -= sizes().remove(pointer);
  std::free(pointer);
}
bool pin_pages(void* pages, size_t bytes) {
  sizes().add(pages, bytes);
  emulated_host().pinned_bytes += bytes;
  return true;
}
bool unpin_pages(int ordinal, void* pages) noexcept {
  emulated_host().pinned_bytes -= sizes().remove(pages);
  return !emulated_host().cards[ordinal].keeps_pinned_pages;
}
void* device_address(void* pages) { return pages; }

bool Event::happened() const { return true; }
void Event::wait() const {}
std::chrono::nanoseconds Event::since(const Event& earlier) const {
  return time_of(handle_) - time_of(earlier.handle_);
}

Stream::Stream(bool /*urgent*/) : handle_(nullptr, [](void*) {}) {}
Event Stream::mark() {
  return Event({new Clock::time_point(Clock::now()),
                [](void* time) { delete static_cast<Clock::time_point*>(time); }});
}
void Stream::wait_for(const Event& /*event*/) {}
void Stream::finish() noexcept {}
void Stream::copy(void* to, const void* from, size_t bytes) {
  if (emulated_host().cards.at(selected).is_broken)
    fail(Fault::kDevice, "the card fell off the bus");
  std::memcpy(to, from, bytes);
}
void Stream::clear(void* to, size_t bytes) { std::memset(to, 0, bytes); }

void Stream::exclusive_sum(uint32_t* values, uint32_t count, void* /*scratch*/) {
  uint32_t sum = 0;
  for (uint32_t i = 0; i < count; ++i) sum += std::exchange(values[i], sum);
}

}  // namespace filprove::cuda
