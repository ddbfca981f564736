// Cards that operators own, by their makers' data sheets, for testing without them.
//
// With FILPROVE_CARD_PROFILE set to one's id, a larger card has only that card's memory, shared
// memory and blocks on each multiprocessor, and the planner sees that card's balance of arithmetic,
// bandwidth and link. The speed of each stays the real card's.
#pragma once

#include <span>
#include <string_view>

#include "cuda/device/runtime.h"

namespace filprove::cuda {

struct CardProfile {
  // How many such blocks a multiprocessor holds, if registers are no limit.
  [[nodiscard]] uint32_t blocks_that_fit(uint32_t threads, size_t block_bytes) const;
  // The shared memory that the driver keeps for each block.
  [[nodiscard]] uint32_t reserved_bytes() const { return capability >= 80 ? 1024 : 0; }
  // Of the card itself.
  [[nodiscard]] Traits traits() const;

  std::string_view id;
  std::string_view name;
  int capability;
  uint32_t multiprocessors;
  double cycles_per_second;
  double bytes_per_second;
  double link_rate;
  uint64_t total_bytes;  // as CUDA reports it, which is less than the name says
  uint32_t threads_per_multiprocessor;
  uint32_t shared_bytes;  // of a multiprocessor
};

std::span<const CardProfile> card_profiles();
// Null without FILPROVE_CARD_PROFILE. Throws kUsage, naming the choices, for an unknown one.
const CardProfile* active_profile();

}  // namespace filprove::cuda
