// Spans as a file that Perfetto and chrome://tracing open.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "telemetry/spans.h"
#include "telemetry/wall_time.h"

namespace filprove::telemetry {

// JSON in the Trace Event Format: a process for each device, and as many rows as spans overlap.
// Its times count from the first span's start. Given that moment on the wall clock, they count from
// 1970 instead.
std::string chrome_trace(std::span<const JobSpan> spans, std::optional<WallTime> started = {});

}  // namespace filprove::telemetry
