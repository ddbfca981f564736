// The order in which jobs are served, and the classes that keep them out of each other's way.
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

  Priority priority = Priority::kDefault;  // which no job keeps, so it is behind them all
  uint64_t arrival = 0;
  bool is_urgent = false;  // a WinningPoSt, which no priority of any request can put behind others
};

// Each has queue slots and memory that the ones before it cannot take. It follows from the kind and
// not from the priority, so that no sealing job can talk its way into a reserve.
enum JobClass : uint8_t { kSealing, kPost, kUrgent };
inline constexpr size_t kJobClasses = 3;

inline Priority default_priority(filecoin::Kind kind) {
  return static_cast<Priority>(filecoin::names_of(kind).default_priority);
}

inline JobClass class_of(filecoin::Kind kind) {
  if (!filecoin::names_of(kind).is_post) return kSealing;
  return default_priority(kind) == Priority::kCritical ? kUrgent : kPost;
}

}  // namespace filprove::engine
