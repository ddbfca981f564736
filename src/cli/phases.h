// Where a job's time went.
#pragma once

#include <chrono>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "cli/console.h"
#include "engine/outcome.h"

namespace filprove::cli {

using Seconds = std::chrono::duration<double>;
using PhaseSeconds = std::map<std::string, double>;

// For each phase that has spans, the time during which at least one of them was open. Phases may
// overlap each other, so their sum can exceed the job's time.
PhaseSeconds phase_seconds(std::span<const engine::JobSpan> spans);

// These two keep the order in which phases run.
Json phases_json(const PhaseSeconds& phases);
void print_phases(const PhaseSeconds& phases, double total_seconds);

}  // namespace filprove::cli
