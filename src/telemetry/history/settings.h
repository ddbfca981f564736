// Where the history is, and how much of it is kept.
#pragma once

#include <chrono>
#include <cstdint>

#include "base/bytes.h"

namespace filprove::telemetry {

struct HistorySettings {
  bool enabled = true;
  std::chrono::milliseconds max_age = std::chrono::days(90);
  uint64_t max_bytes = kGiB;
  bool keep_requests = true;  // of failed, timed-out and unusually slow jobs
  uint64_t max_request_bytes = kGiB;
};

}  // namespace filprove::telemetry
