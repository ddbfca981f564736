// The CUDA runtime's stand-in for tests: a small card whose memory is the host's and whose streams
// do their work at once. It shows errors of arithmetic and indexing, not of ordering.
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <utility>
#include <vector>

#include "base/work.h"
#include "cuda/runtime.h"
#include "cuda/survey.h"

namespace filprove::cuda {
namespace {

constexpr uint64_t kCardBytes = uint64_t{8} << 30;

Clock::time_point time_of(const Handle& handle) {
  return *static_cast<const Clock::time_point*>(handle.get());
}

}  // namespace

Survey survey() { return {true, "none", {{0, "emulated", kCardBytes, 90, ""}}, ""}; }
void select_device(int /*ordinal*/) {}
Traits device_traits() { return {1, 1.7e9, 2.5e10}; }
MemoryState device_memory() { return {kCardBytes, kCardBytes}; }

void* device_allocate(size_t bytes) {
  void* memory = std::aligned_alloc(256, (bytes + 255) / 256 * 256);
  // Device memory does not come zeroed either.
  return std::memset(memory, 0xa5, std::min<size_t>(bytes, size_t{32} << 20));
}
void device_free(int /*ordinal*/, void* pointer) noexcept { std::free(pointer); }
bool pin_pages(void* /*pages*/, size_t /*bytes*/) { return true; }
void unpin_pages(int /*ordinal*/, void* /*pages*/) noexcept {}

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
void Stream::copy(void* to, const void* from, size_t bytes) { std::memcpy(to, from, bytes); }
void Stream::clear(void* to, size_t bytes) { std::memset(to, 0, bytes); }

void Stream::sort_pairs(SortBuffer& keys, SortBuffer& values, uint32_t count, int key_bits,
                        void* scratch) {
  std::memset(scratch, 0xa5, scratch_bytes(count));
  std::vector<uint32_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {},
                           [&](uint32_t i) { return keys.current[i] % (uint64_t{1} << key_bits); });
  for (SortBuffer* buffer : {&keys, &values}) {
    for (uint32_t i = 0; i < count; ++i) buffer->spare[i] = buffer->current[order[i]];
    std::swap(buffer->current, buffer->spare);
  }
}

void Stream::exclusive_sum(uint32_t* values, uint32_t count, void* /*scratch*/) {
  uint32_t sum = 0;
  for (uint32_t i = 0; i < count; ++i) sum += std::exchange(values[i], sum);
}

}  // namespace filprove::cuda
