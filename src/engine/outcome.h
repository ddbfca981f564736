// What goes into a job, and what comes of it.
#pragma once

#include <cstdint>
#include <string>

#include "telemetry/job_record.h"

namespace filprove::engine {

using telemetry::covered;
using telemetry::Ending;
using telemetry::JobSpan;
using telemetry::milliseconds;
using telemetry::seconds;

// Numbered as Priority in the gRPC service. kDefault is that of the request's kind.
enum class Priority : uint8_t { kDefault, kLow, kNormal, kHigh, kCritical };

// "default", "low", "normal", "high" or "critical".
std::string_view priority_name(Priority priority);

struct Submission {
  filecoin::Request request;
  std::string request_id;  // a label: it need not be unique
  Priority priority = Priority::kDefault;
  bool keep_result = false;  // for Engine::find, until the result expires
  // Gets the job's spans and progress, and may stop it from checkpoint(). It must live until the
  // job has ended.
  Work* observer = nullptr;
  // The miner and sectors may be left for the request to tell.
  telemetry::Origin origin;
};

struct Outcome : telemetry::JobRecord {
  std::string proof;  // verified, the partitions one after another; empty exactly on an error
};

}  // namespace filprove::engine
