// What a test can see and set of the emulated cards.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace filprove::cuda {

struct EmulatedCard {
  static constexpr uint64_t kBytes = uint64_t{8} << 30;

  std::atomic<bool> is_broken = false;  // then every copy fails
  std::atomic<uint64_t> allocated_bytes = 0;
  std::atomic<uint64_t> foreign_bytes = 0;  // as if another program held them
  // A larger one fails although the card reports room for it.
  std::atomic<uint64_t> largest_allocation = kBytes;
  std::atomic<bool> keeps_pinned_pages = false;  // as after an error that breaks the card
};

struct EmulatedHost {
  std::array<EmulatedCard, 2> cards;
  std::atomic<uint64_t> pinned_bytes = 0;
};

EmulatedHost& emulated_host();

}  // namespace filprove::cuda
