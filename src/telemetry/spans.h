// Spans that belong to a job, and arithmetic on their times.
#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

#include "base/work.h"

namespace filprove::telemetry {

inline constexpr std::string_view kHost = "host";

struct JobSpan : Span {
  std::string job;
  std::string device;  // "gpu0", "gpu0-urgent", "cpu" or "cpu-urgent"; kHost for host-side work
};

inline double seconds(Clock::duration time) { return std::chrono::duration<double>(time).count(); }
inline double milliseconds(Clock::duration time) {
  return std::chrono::duration<double, std::milli>(time).count();
}

// The time during which at least one span of these phases was open. With no phases, of any phase.
Clock::duration covered(std::span<const JobSpan> spans, std::initializer_list<Phase> phases = {});

}  // namespace filprove::telemetry
