// The order in which jobs are served, and what they may claim.
#pragma once

#include <cstdint>

#include "engine/outcome.h"

namespace filprove::engine {

// The lesser rank is served first.
struct Rank {
  bool operator<(const Rank& other) const {
    if (is_urgent != other.is_urgent) return is_urgent;
    return priority != other.priority ? priority > other.priority : arrival < other.arrival;
  }

  Priority priority = Priority::kCritical;
  uint64_t arrival = 0;   // jobs count from 1, so the default rank is ahead of them all
  bool is_urgent = true;  // a WinningPoSt, which no priority of any request can put behind others
};

// Each has queue slots and memory that the ones before it cannot take. It follows from the kind and
// not from the priority, so that no sealing job can talk its way into a reserve.
enum Claim : uint8_t { kSealing, kPost, kUrgent };
inline constexpr size_t kClaims = 3;

inline Priority default_priority(filecoin::Kind kind) {
  return static_cast<Priority>(filecoin::names_of(kind).default_priority);
}

inline Claim claim_of(filecoin::Kind kind) {
  if (!filecoin::names_of(kind).is_post) return kSealing;
  return default_priority(kind) == Priority::kCritical ? kUrgent : kPost;
}

}  // namespace filprove::engine
