// What became of each PoSt, judged against its deadline.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string_view>

#include "base/mutex.h"
#include "telemetry/job_record.h"

namespace filprove::telemetry {

// The time from a job's arrival to its deadline.
struct Allowance {
  Clock::duration time{};
  bool is_estimate = false;
};

// The caller's, or else for a PoSt the usual one. Nothing for other jobs without a deadline.
std::optional<Allowance> allowance_of(const JobRecord& record);

enum class PostResult : uint8_t {
  kOnTime,
  kNearlyLate,  // it took more than half of its time
  kLate,        // the proof came after the deadline
  kLost,        // it failed, timed out, was refused, or was cut off by a crash
  kCancelled,
};
inline constexpr auto kPostResults =
    std::to_array<std::string_view>({"on_time", "nearly_late", "late", "lost", "cancelled"});

struct PostTally {
  struct Count {
    uint64_t total = 0;
    std::optional<Clock::time_point> last;
  };

  void add(PostResult result);

  std::array<Count, kPostResults.size()> results;
  std::optional<Allowance> last_margin;  // what the last proof had left
};

// Counts each PoSt by its result, and logs those that were not on time. Safe from any thread.
class PostLedger {
 public:
  PostLedger();

  void job_ended(const JobRecord& record);
  // For both kinds of PoSt.
  [[nodiscard]] std::map<filecoin::Kind, PostTally> tallies() const;

 private:
  mutable Mutex mutex_;
  std::map<filecoin::Kind, PostTally> tallies_ GUARDED_BY(mutex_);
};

}  // namespace filprove::telemetry
