#include "engine/memory/memory_budget.h"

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

MemoryBudget::Reservation::Reservation(MemoryBudget& budget, uint64_t bytes, Job& job,
                                       const Reclaim& reclaim)
    : budget_(budget), bytes_(bytes), claim_(claim_of(job.label().kind)) {
  std::unique_lock lock(budget_.mutex_);
  const auto place = budget_.waiting_[claim_].insert(job.label().rank);
  const auto leave = [&] {
    if (!lock) lock.lock();
    budget_.waiting_[claim_].erase(place);
    budget_.announce();
  };
  try {
    budget_.take(bytes, job, reclaim, lock);
  } catch (...) {
    leave();
    throw;
  }
  leave();
}

MemoryBudget::Reservation::~Reservation() {
  const std::scoped_lock lock(budget_.mutex_);
  budget_.work_[claim_] -= bytes_;
  budget_.announce();
}

void MemoryBudget::take(uint64_t bytes, Job& job, const Reclaim& reclaim,
                        std::unique_lock<std::mutex>& lock) {
  const Claim claim = claim_of(job.label().kind);
  const auto refuse = [&](uint64_t room) {
    fail(Fault::kResource, "this job needs ", format_size(bytes),
         " of host memory, and a budget of ", format_size(shares_.total),
         " (memory.total_budget) leaves it ", format_size(room));
  };
  if (bytes > shares_.ceilings[claim]) refuse(shares_.ceilings[claim]);
  const auto is_first = [&] {
    return !(*waiting_[claim].begin() < job.label().rank) &&
           std::all_of(waiting_.begin() + claim + 1, waiting_.end(),
                       [](const auto& ranks) { return ranks.empty(); });
  };

  for (;;) {
    const bool first = is_first();
    const uint64_t missing = shortage(bytes, claim);
    if (first && missing == 0) break;
    const bool alone = std::ranges::all_of(work_, [](uint64_t held) { return held == 0; });
    const uint64_t seen = changes_;
    lock.unlock();
    job.checkpoint();
    const bool freed = first && reclaim(missing, alone || claim != kSealing);
    lock.lock();
    if (freed || changes_ != seen) continue;
    if (first && alone) refuse(bytes - missing);
    changed_.wait(lock, job.stop_token(), [&] { return changes_ != seen; });
  }
  work_[claim] += bytes;
  peak_sealing_ = std::max(peak_sealing_, work_[kSealing]);
}

uint64_t MemoryBudget::shortage(uint64_t bytes, Claim claim) const {
  uint64_t missing = 0;
  uint64_t held = lent_ + bytes;
  for (size_t level = 0; level < kClaims; ++level) {
    held += work_[level];
    const uint64_t ceiling = shares_.ceilings[level];
    if (level >= claim && held > ceiling) missing = std::max(missing, held - ceiling);
  }
  return missing;
}

void MemoryBudget::announce() {
  ++changes_;
  changed_.notify_all();
}

uint64_t MemoryBudget::lend(uint64_t wanted) {
  const std::scoped_lock lock(mutex_);
  if (std::ranges::any_of(waiting_, [](const auto& ranks) { return !ranks.empty(); })) return 0;
  const uint64_t missing = shortage(wanted + (peak_sealing_ - work_[kSealing]), kSealing);
  const uint64_t loan = wanted - std::min(wanted, missing);
  lent_ += loan;
  return loan;
}

void MemoryBudget::repay(uint64_t bytes) {
  if (bytes == 0) return;
  const std::scoped_lock lock(mutex_);
  lent_ -= bytes;
  announce();
}

void MemoryBudget::describe(MemoryStatus& status) const {
  const std::scoped_lock lock(mutex_);
  status.budget_bytes = shares_.total;
  status.post_reserve_bytes = shares_.ceilings[kUrgent] - shares_.ceilings[kSealing];
  status.work_bytes = work_[kSealing] + work_[kPost] + work_[kUrgent];
  status.key_bytes = lent_;
}

}  // namespace filprove::engine
