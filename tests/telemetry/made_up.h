// Jobs with chosen times, for a history.
#pragma once

#include <algorithm>
#include <string>

#include "telemetry/history/entry.h"

namespace filprove::telemetry {

// A finished PoRep on gpu0, whose phases ran one after another.
inline Entry made_up_job(std::string id, WallTime started, const Numbers& phases) {
  Entry entry{.job = std::move(id),
              .kind = "porep",
              .circuit = "porep-32g",
              .priority = "normal",
              .outcome = "done",
              .started = started,
              .device = "gpu0",
              .phases = phases};
  const auto duration = [](double time) {
    return std::chrono::round<std::chrono::microseconds>(std::chrono::duration<double>(time));
  };
  for (size_t i = 0; i < kPhaseNames.size(); ++i) {
    const auto found = phases.find(std::string(kPhaseNames[i]));
    if (found == phases.end()) continue;
    const auto phase = static_cast<Phase>(i);
    const bool on_device = phase >= Phase::kUpload && phase <= Phase::kMsmG2;
    const Span span{phase, kAllPartitions, Clock::time_point(duration(entry.seconds)),
                    duration(found->second)};
    entry.spans.push_back({span, entry.job, on_device ? "gpu0" : "host"});
    entry.seconds += found->second;
    if (phase != Phase::kQueue && phase != Phase::kKeyLoad) entry.working_seconds += found->second;
  }
  return entry;
}

}  // namespace filprove::telemetry
