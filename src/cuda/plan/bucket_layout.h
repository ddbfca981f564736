// Where the buckets of an MSM lie.
#pragma once

#include "math/digits.h"

namespace filprove::cuda {

// A group of buckets for each window of each set of scalars, one after another. A window of w bits
// has 2^(w - 1) buckets, since its digits are signed.
struct BucketLayout {
  // One group.
  static constexpr BucketLayout single(uint32_t bits) { return {{bits + 1, 1}, 1}; }

  [[nodiscard]] FILPROVE_HOST_DEVICE uint32_t groups() const { return sets * windows.count; }
  [[nodiscard]] FILPROVE_HOST_DEVICE uint32_t bits(uint32_t group) const {
    return windows.width(group % windows.count) - 1;
  }
  [[nodiscard]] FILPROVE_HOST_DEVICE uint32_t fewest_bits() const {
    return (windows.bits / windows.count) - 1;
  }
  [[nodiscard]] FILPROVE_HOST_DEVICE uint32_t most_bits() const { return windows.widest() - 1; }

  [[nodiscard]] FILPROVE_HOST_DEVICE uint32_t first(uint32_t group) const {
    // The windows before it, with the wider ones counted twice.
    const uint32_t set = group / windows.count;
    const uint32_t start = (set * windows.bits) + windows.start(group % windows.count);
    return (start - (group * fewest_bits())) << fewest_bits();
  }
  [[nodiscard]] FILPROVE_HOST_DEVICE uint32_t size() const { return first(groups()); }

  // Every group with `drop` bits fewer, and all of that `copies` times.
  [[nodiscard]] FILPROVE_HOST_DEVICE BucketLayout narrowed(uint32_t drop, uint32_t copies) const {
    return {{windows.bits - (drop * windows.count), windows.count}, sets * copies};
  }

  Windows windows;
  uint32_t sets;
};

}  // namespace filprove::cuda
