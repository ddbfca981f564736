// Where every span and every outcome goes: the log, the listener, and a bounded history.
#pragma once

#include <deque>
#include <mutex>

#include "engine/status.h"

namespace filprove::engine {

class Timeline {
 public:
  static constexpr size_t kMostSpans = 8192;

  explicit Timeline(Listener* listener) : listener_(listener) {}

  void span_ended(const JobSpan& span, filecoin::Kind kind);
  // Logs the job's summary line.
  void job_ended(const Outcome& outcome);

  [[nodiscard]] TimelinePage page(uint64_t cursor) const;

 private:
  Listener* listener_;
  mutable std::mutex mutex_;
  std::deque<JobSpan> spans_;
  uint64_t recorded_ = 0;
};

}  // namespace filprove::engine
