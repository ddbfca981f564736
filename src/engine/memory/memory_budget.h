// The one budget for host memory.
//
// A fixed share goes to queued requests, so they can never starve the work that would clear them.
// The rest is for jobs at work, with a reserve that sealing cannot touch. Keys borrow what jobs
// leave, and give it back when jobs need it.
#pragma once

#include <array>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <set>

#include "engine/jobs/job.h"
#include "engine/settings.h"

namespace filprove::engine {

struct Shares {
  // Throws kUsage if the margin or the reserve leaves nothing.
  static Shares divide(const Settings& settings, uint64_t host_limit);

  uint64_t total = 0;
  std::array<uint64_t, kClaims> requests{};
  // By claim: the limit on keys plus the work of this claim and all lower ones.
  std::array<uint64_t, kClaims> ceilings{};
};

class MemoryBudget {
 public:
  // Frees up to `bytes` of keys' memory; of keys in use only if `pressing`. False if it got none.
  using Reclaim = std::function<bool(uint64_t bytes, bool pressing)>;

  class Reservation {
   public:
    // Waits its turn. Throws kResource, with the amount needed, if the memory can never be had.
    Reservation(MemoryBudget& budget, uint64_t bytes, Job& job, const Reclaim& reclaim);
    Reservation(const Reservation&) = delete;
    Reservation& operator=(const Reservation&) = delete;
    ~Reservation();

   private:
    MemoryBudget& budget_;
    uint64_t bytes_;
    Claim claim_;
  };

  explicit MemoryBudget(const Shares& shares) : shares_(shares) {}

  // For keys: as much of `wanted` as can be spared now. Never waits.
  uint64_t lend(uint64_t wanted);
  void repay(uint64_t bytes);

  void describe(MemoryStatus& status) const;

 private:
  void take(uint64_t bytes, Job& job, const Reclaim& reclaim, std::unique_lock<std::mutex>& lock);
  [[nodiscard]] uint64_t shortage(uint64_t bytes, Claim claim) const;
  void announce();

  const Shares shares_;
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  uint64_t changes_ = 0;
  std::array<std::multiset<Rank>, kClaims> waiting_;
  std::array<uint64_t, kClaims> work_{};
  uint64_t peak_sealing_ = 0;  // keys leave this much, or they would shrink and grow for each job
  uint64_t lent_ = 0;
};

}  // namespace filprove::engine
