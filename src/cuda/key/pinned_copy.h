// The part of a key that lies in pinned host memory: one copy for all cards, which a thread of its
// own fills while they prove. Every method is safe from any thread.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "cuda/device/device.h"
#include "cuda/key/point_source.h"

namespace filprove::cuda {

class HostCopy {
 public:
  // How many points of each array are on a card.
  using Resident = std::array<uint32_t, kArrays>;
  // Consecutive points, as the file holds them.
  struct Segment {
    uint32_t first = 0;
    uint32_t count = 0;
    std::shared_ptr<const HostBuffer> buffer;  // null unless they are here
  };

  // The same copy for the same object, while anyone holds it.
  static std::shared_ptr<HostCopy> of(const std::shared_ptr<const groth16::ProvingKey>& key);
  explicit HostCopy(std::shared_ptr<const groth16::ProvingKey> key);

  [[nodiscard]] const PointSource& source(Array array) const { return sources_[array]; }
  [[nodiscard]] Segment segment_with(Array array, uint32_t point) const;

  // The copy is for the points that any of its users lacks.
  void set_resident(const void* user, const Resident& resident);
  void leave(const void* user);

  [[nodiscard]] uint64_t bytes() const;
  [[nodiscard]] uint64_t bytes_wanted() const;
  [[nodiscard]] bool is_loading() const;
  // Chooses the segments to hold within `budget`, and returns their size. It drops the others, and
  // starts to read those that are missing. If that fails, it logs why, and the next call tries
  // again.
  uint64_t keep(uint64_t budget, const Device& device);

 private:
  struct Slot : Segment {
    bool chosen = false;
  };

  // Both need the lock.
  [[nodiscard]] bool is_wanted(Array array, const Segment& segment) const;
  [[nodiscard]] std::pair<Array, Slot*> next_missing();

  void load(const std::stop_token& stop, int ordinal);

  const std::shared_ptr<const groth16::ProvingKey> key_;
  std::vector<PointSource> sources_;
  mutable std::mutex mutex_;
  std::array<std::vector<Slot>, kArrays> slots_;
  std::map<const void*, Resident> users_;
  bool loading_ = false;
  std::jthread loader_;  // last, so that it ends first
};

}  // namespace filprove::cuda
