// One back end's share of a GPU: its streams, and its memory under the limit.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>

#include "base/mutex.h"
#include "base/pages.h"
#include "cuda/backend.h"
#include "cuda/device/runtime.h"
#include "cuda/plan/arena.h"
#include "cuda/tune/choices.h"

namespace filprove::cuda {

class Device;

// Device memory that counts against the limit. Empty when made by default.
class DeviceBuffer {
 public:
  DeviceBuffer() = default;
  DeviceBuffer(DeviceBuffer&& other) noexcept { *this = std::move(other); }
  DeviceBuffer& operator=(DeviceBuffer&& other) noexcept;
  ~DeviceBuffer();

  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] uint64_t size() const { return size_; }
  [[nodiscard]] Arena arena() const { return {data_, size_}; }

 private:
  friend class Device;

  Device* device_ = nullptr;
  std::byte* data_ = nullptr;
  uint64_t size_ = 0;
};

// Host pages that the device can copy without the processor, once they are pinned.
class HostBuffer {
 public:
  explicit HostBuffer(size_t bytes) : pages_(static_cast<uint8_t*>(map_pages(bytes)), bytes) {}
  HostBuffer(const HostBuffer&) = delete;
  HostBuffer& operator=(const HostBuffer&) = delete;
  // Pages that the driver keeps stay mapped. Otherwise their addresses would be given out again,
  // and every card would take the new memory for the old.
  ~HostBuffer() {
    if (pinned_on_ && !unpin_pages(*pinned_on_, pages_.data())) return;
    unmap_pages(pages_.data(), pages_.size());
  }

  // Much quicker after the pages are written. If the system refuses, copies are only slower.
  void pin(int ordinal) {
    if (pin_pages(pages_.data(), pages_.size())) pinned_on_ = ordinal;
  }
  [[nodiscard]] bool is_pinned() const { return pinned_on_.has_value(); }
  [[nodiscard]] std::span<uint8_t> bytes() { return pages_; }
  [[nodiscard]] std::span<const uint8_t> bytes() const { return pages_; }

 private:
  std::span<uint8_t> pages_;
  std::optional<int> pinned_on_;
};

class Device {
 public:
  explicit Device(const Options& options);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  // Makes this the calling thread's device.
  void select() const { select_device(options_.ordinal); }
  [[nodiscard]] groth16::DeviceInfo info() const;
  [[nodiscard]] const Traits& traits() const { return traits_; }
  // From pinned host memory, in bytes a second, as measured when the device was opened.
  [[nodiscard]] double link_rate() const { return link_rate_; }
  [[nodiscard]] int ordinal() const { return options_.ordinal; }
  [[nodiscard]] bool is_urgent() const { return options_.urgent; }
  // Held by the card's urgent back end while it works.
  [[nodiscard]] std::timed_mutex& right_of_way() const;

  // What the driver sets aside for a buffer of this size.
  static uint64_t rounded(uint64_t bytes);
  // What the driver itself takes of our limit.
  [[nodiscard]] uint64_t overhead_bytes() const;
  static uint64_t driver_bytes(const Traits& traits);
  // Throws kResource, with the amount needed, if the limit leaves less than `bytes` for `purpose`.
  void require(uint64_t bytes, std::string_view purpose) const;
  // The largest buffer that both the limit and the card allow now.
  uint64_t room();
  // Empty if there is no room.
  DeviceBuffer try_allocate(uint64_t bytes);
  // Gives up the scratch area if it must. Throws kResource if that is not enough.
  DeviceBuffer allocate(uint64_t bytes);

  // The area that all keys' steps share: at least `least` bytes, and `ideal` if there is room.
  // Throws kResource, and keeps what it has, if there is none for `least`.
  Arena scratch(uint64_t least, uint64_t ideal);
  // To this size, or as near as there is room.
  void resize_scratch(uint64_t bytes);
  [[nodiscard]] uint64_t scratch_bytes() const { return scratch_.size(); }
  // Counts the times at which the area was handed out or replaced.
  [[nodiscard]] uint64_t scratch_turn() const { return scratch_turn_; }
  // A key says how much of the area it counts on, so that no other shrinks it below that.
  void claim_scratch(const void* key, uint64_t bytes);
  [[nodiscard]] uint64_t scratch_claimed_by_others(const void* key) const;

  // Host memory that kernels can read and write, for what the scratch area cannot hold. It lasts
  // until the next call, and one for no bytes frees it. Throws kResource if it cannot be pinned.
  void* spill_area(uint64_t bytes);
  // The same for copies only, in which scalars wait for their points.
  uint8_t* waiting_area(uint64_t bytes);

  // A pinned buffer whose last copy has ended. Set its event after starting the next.
  struct Slot {
    std::unique_ptr<HostBuffer> buffer;
    std::optional<Event> copied;
  };
  Slot& next_slot();
  static constexpr size_t kSlotBytes = size_t{48} << 20;
  static constexpr size_t kStagingBytes = 3 * kSlotBytes;

  void tune(const groth16::Tuning& tuning);
  // What was asked for, and what was measured in place of kAuto.
  [[nodiscard]] const groth16::Tuning& tuning() const { return tuning_; }
  [[nodiscard]] const groth16::Tuning& asked_tuning() const { return asked_; }
  // From now on, tuning() and traits() follow these.
  void adopt(const Choices& choices);
  [[nodiscard]] Choices choices() const;
  // What `plan` gives for the circuit. That is slow, so it is asked once for each tuning.
  bool pairs_quotients(const r1cs::Circuit& circuit, const std::function<bool()>& plan) const;

  Stream& compute() { return compute_; }
  // For arithmetic beside that of compute().
  Stream& second() { return second_; }
  Stream& copies() { return copies_; }

 private:
  friend class DeviceBuffer;

  [[noreturn]] void fail_for_room(uint64_t bytes) const;
  [[nodiscard]] int64_t choice(const std::string& name, int64_t otherwise) const;
  void measure_link();
  void hold_at_least(std::unique_ptr<HostBuffer>& area, uint64_t bytes) const;
  uint64_t ask_free_bytes();

  Options options_;
  std::string name_;  // before the streams: finding it selects the device
  Traits traits_;
  Stream compute_;
  Stream second_;
  Stream copies_;
  groth16::Tuning asked_;
  groth16::Tuning tuning_;
  mutable Mutex choices_mutex_;
  Choices choices_ GUARDED_BY(choices_mutex_);
  // By a circuit's rows and aux variables.
  mutable std::map<std::pair<uint64_t, uint64_t>, bool> pairs_ GUARDED_BY(choices_mutex_);
  uint64_t total_bytes_;
  std::atomic<uint64_t> free_bytes_ = 0;
  std::atomic<uint64_t> peak_bytes_ = 0;
  std::atomic<uint64_t> used_bytes_ = 0;
  DeviceBuffer scratch_;
  uint64_t scratch_turn_ = 0;
  std::map<const void*, uint64_t> scratch_claims_;
  double link_rate_ = 12e9;  // that of PCIe 3.0 x16, if it cannot be measured
  std::array<Slot, kStagingBytes / kSlotBytes> slots_;
  size_t slot_turn_ = 0;
  std::unique_ptr<HostBuffer> spill_;
  std::unique_ptr<HostBuffer> waiting_;
};

}  // namespace filprove::cuda
