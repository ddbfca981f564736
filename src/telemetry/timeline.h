// Where every span and every job record goes: the log, the observers, and a ring of recent spans.
#pragma once

#include <deque>
#include <mutex>

#include "telemetry/job_record.h"

namespace filprove::telemetry {

// The latest spans of all jobs, in the order in which they ended.
struct TimelinePage {
  std::vector<JobSpan> spans;
  uint64_t next = 0;  // the cursor that gives only later ones
};

class Timeline {
 public:
  static constexpr size_t kMaxSpans = 8192;

  explicit Timeline(Observers observers) : observers_(std::move(observers)) {}

  void job_accepted(const JobRecord& record);
  void job_parsed(const std::string& job, filecoin::CircuitId circuit, const Origin& origin);
  void span_ended(const JobSpan& span, filecoin::Kind kind);
  // Logs the job's summary line.
  void job_ended(const JobRecord& record);

  [[nodiscard]] TimelinePage page(uint64_t cursor) const;

 private:
  const Observers observers_;
  mutable std::mutex mutex_;
  std::deque<JobSpan> spans_;
  uint64_t recorded_ = 0;
};

}  // namespace filprove::telemetry
