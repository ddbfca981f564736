// Deciding what is too old to keep, without resting on one reading of the wall clock.
#pragma once

#include <algorithm>

#include "base/work.h"
#include "telemetry/wall_time.h"

namespace filprove::telemetry {

class Expiry {
 public:
  explicit Expiry(std::chrono::milliseconds max_age) : max_age_(max_age) {}

  // What began before this has expired. Nothing has until the wall clock has kept pace with the
  // steady one for an hour, or for `max_age` if that is shorter.
  WallTime cutoff(WallTime wall, Clock::time_point steady) {
    constexpr std::chrono::minutes kMaxDrift{1};
    const auto offset = wall.time_since_epoch() -
                        std::chrono::floor<std::chrono::microseconds>(steady.time_since_epoch());
    if (std::chrono::abs(offset - offset_) > kMaxDrift) {
      offset_ = offset;
      agreed_since_ = steady;
    }
    const auto needed = std::min<std::chrono::milliseconds>(max_age_, std::chrono::hours(1));
    return steady - agreed_since_ < needed ? WallTime::min() : wall - max_age_;
  }

 private:
  std::chrono::milliseconds max_age_;
  std::chrono::microseconds offset_{};
  Clock::time_point agreed_since_ = Clock::now();
};

}  // namespace filprove::telemetry
