// How bench compare and jobs compare show a comparison.
#pragma once

#include <string>

#include "cli/command.h"
#include "cli/console.h"
#include "telemetry/statistics.h"

namespace filprove::cli {

// "+8.41 s".
std::string signed_time(double seconds);
// "+435.4%", or nothing if it rose from zero.
std::string signed_share(const telemetry::Change& change);
// "±908 ms", or "unknown".
std::string noise_text(const telemetry::Change& change);

Json comparison_json(const telemetry::Comparison& comparison);
// A table of the phases, and the verdict.
void print_comparison(const telemetry::Comparison& comparison);

void add_threshold_flag(Command& command, double& percent);

}  // namespace filprove::cli
