// The little of the CUDA runtime and CUB that the back end uses, as plain C++. Tests link a second
// implementation that runs everything on the host. Failures throw kDevice.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>

namespace filprove::cuda {

// What the planner needs to know about a card.
struct Traits {
  bool operator==(const Traits&) const = default;

  uint32_t multiprocessors = 0;
  double cycles_per_second = 0;
  double bytes_per_second = 0;  // of device memory
  uint32_t threads_per_multiprocessor = 2048;
  uint32_t block_shared_bytes = 48 << 10;  // the most that one block can have
  uint32_t affine_blocks = 4;              // of that kernel, on a multiprocessor
  // An MSM's measured time over the planner's estimate, for each kernel.
  double affine_cost = 1;
  double xyzz_cost = 1;
};

struct MemoryState {
  uint64_t free_bytes = 0;
  uint64_t total_bytes = 0;
};

// All that follows acts on the device that the calling thread selected last.
void select_device(int ordinal);
// What the driver knows of them.
Traits device_traits();
MemoryState device_memory();

// Null when the card has no room.
void* device_allocate(size_t bytes);
// From any thread.
void device_free(int ordinal, void* pointer) noexcept;
// Lets the device copy these pages on its own. False when the system refuses.
bool pin_pages(void* pages, size_t bytes);
// False when the driver keeps them, as it does after an error that has broken the device.
[[nodiscard]] bool unpin_pages(int ordinal, void* pages) noexcept;
// Where kernels find pinned pages.
void* device_address(void* pages);

using Handle = std::unique_ptr<void, void (*)(void*)>;

// The moment at which a stream has done all that was put on it before.
class Event {
 public:
  [[nodiscard]] bool happened() const;
  void wait() const;
  // Both must have happened.
  [[nodiscard]] std::chrono::nanoseconds since(const Event& earlier) const;

 private:
  friend class Stream;
  explicit Event(Handle handle) : handle_(std::move(handle)) {}

  Handle handle_;
};

// Work in order. Each call only puts work on the stream, but for finish.
class Stream {
 public:
  explicit Stream(bool urgent);

  [[nodiscard]] void* handle() const { return handle_.get(); }
  [[nodiscard]] Event mark();
  void wait_for(const Event& event);
  // Waits for all work, and ignores its errors.
  void finish() noexcept;

  // Between host and device, in either direction.
  void copy(void* to, const void* from, size_t bytes);
  void clear(void* to, size_t bytes);
  void exclusive_sum(uint32_t* values, uint32_t count, void* scratch);

  // Enough for a sum of `count` items.
  static constexpr size_t scratch_bytes(uint64_t count) { return (count / 32) + (size_t{1} << 14); }

 private:
  Handle handle_;
};

// A kernel's function, and what each of its blocks takes.
struct KernelShape {
  const void* function;
  uint32_t threads;
  size_t shared_bytes;
};

// How many blocks a multiprocessor holds at once.
uint32_t blocks_that_fit(const KernelShape& kernel);
// Call before each launch, which must ask for as much shared memory as this returns. With
// `most_blocks`, the memory that further blocks would take is left to the L1 cache.
size_t prepare_launch(const KernelShape& kernel, uint32_t most_blocks);
// Throws if the last kernel could not start.
void check_launch();

}  // namespace filprove::cuda
