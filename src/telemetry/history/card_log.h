// The latest readings of the cards, and what they say about the time of one job.
#pragma once

#include <deque>
#include <map>
#include <string>

#include "telemetry/history/entry.h"

namespace filprove::telemetry {

class CardLog {
 public:
  // Cards are read this often, and only while a job is unfinished.
  static constexpr std::chrono::milliseconds kInterval{250};

  // `device` is as in "gpu0". Readings come in order of time.
  void add(const std::string& device, Clock::time_point time, Numbers reading);

  // Over a stretch of time, on "gpu0" or "gpu0+gpu1". Of several cards, the worst counts. A job
  // shorter than the interval gets the readings next to it.
  [[nodiscard]] Numbers during(const std::string& devices, Clock::time_point from,
                               Clock::time_point to) const;

 private:
  std::map<std::string, std::deque<std::pair<Clock::time_point, Numbers>>> readings_;
};

}  // namespace filprove::telemetry
