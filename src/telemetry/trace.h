// Spans as a file that Perfetto and chrome://tracing open.
#pragma once

#include <span>
#include <string>

#include "engine/outcome.h"

namespace filprove::engine {

// JSON in the Trace Event Format: a process for each device, and as many rows as spans overlap.
std::string chrome_trace(std::span<const JobSpan> spans);

}  // namespace filprove::engine
