#include "engine/memory/shares.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/log.h"

namespace filprove::engine {
namespace {

uint64_t total_budget(const Settings& settings, uint64_t host_limit) {
  if (settings.memory_budget && *settings.memory_budget <= host_limit) {
    return *settings.memory_budget;
  }
  if (settings.memory_budget) {
    log_warn(concat("memory.total_budget is more than the ", format_size(host_limit),
                    " that this machine or cgroup allows, so it counts as auto"));
  }
  const uint64_t margin = settings.safety_margin.value_or(std::min(5 * kGiB, host_limit / 4));
  if (margin >= host_limit) {
    fail(Fault::kUsage, "memory.safety_margin of ", format_size(margin), " leaves nothing of the ",
         format_size(host_limit), " that this machine or cgroup allows");
  }
  return host_limit - margin;
}

}  // namespace

Shares Shares::divide(const Settings& settings, uint64_t host_limit) {
  const uint64_t total = total_budget(settings, host_limit);
  const uint64_t queued = std::min(total / 8, 8 * kGiB);
  const uint64_t working = total - queued;
  const uint64_t reserve = settings.post_reserve.value_or(std::min(total / 8, 5 * kGiB));
  if (reserve >= working) {
    fail(Fault::kUsage, "a memory budget of ", format_size(total), " with ", format_size(reserve),
         " for memory.post_reserve leaves nothing for other work");
  }
  return {total,
          {queued / 2, queued / 8 * 3, queued / 8},
          {working - reserve, working - std::min(reserve / 2, 512 * kMiB), working}};
}

}  // namespace filprove::engine
