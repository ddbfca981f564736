// How the one budget for host memory is divided. A fixed share goes to queued requests, so that
// they can never starve the work that would clear them.
#pragma once

#include <array>

#include "engine/core/rank.h"
#include "engine/settings.h"

namespace filprove::engine {

struct Shares {
  // Throws kUsage if the margin or the reserve leaves nothing.
  static Shares divide(const Settings& settings, uint64_t host_limit);

  uint64_t total = 0;
  std::array<uint64_t, kJobClasses> requests{};
  // By class: the limit on keys plus the work of this class and all lower ones.
  std::array<uint64_t, kJobClasses> ceilings{};
};

}  // namespace filprove::engine
