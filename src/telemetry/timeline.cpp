#include "telemetry/timeline.h"

#include <algorithm>

#include "base/log.h"

namespace filprove::telemetry {

void Timeline::job_accepted(const JobRecord& record) {
  for (Observer* observer : observers_) observer->job_accepted(record);
}

void Timeline::job_parsed(const std::string& job, filecoin::CircuitId circuit,
                          const Origin& origin) {
  for (Observer* observer : observers_) observer->job_parsed(job, circuit, origin);
}

void Timeline::span_ended(const JobSpan& span, filecoin::Kind kind) {
  log_span(span, span.job, span.device);
  for (Observer* observer : observers_) observer->span_ended(span, kind);
  const std::scoped_lock lock(mutex_);
  if (spans_.size() == kMaxSpans) spans_.pop_front();
  spans_.push_back(span);
  ++recorded_;
}

void Timeline::job_ended(const JobRecord& record) {
  const std::string_view kind = filecoin::names_of(record.kind).queue;
  if (record.ending == Ending::kRefused) {
    log_warn("job refused",
             {{"job", record.job}, {"kind", kind}, {"reason", record.error->what()}});
  } else if (record.error) {
    const bool is_cancelled = record.ending == Ending::kCancelled;
    log_record(is_cancelled ? LogLevel::kInfo : LogLevel::kError,
               is_cancelled ? "job cancelled" : "job failed",
               {{"job", record.job},
                {"kind", kind},
                {"total_ms", milliseconds(record.total)},
                {"fault", fault_name(record.error->fault())},
                {"reason", record.error->what()}});
  } else {
    log_info("job done", {{"job", record.job},
                          {"kind", kind},
                          {"circuit", record.circuit ? record.circuit->name() : ""},
                          {"derived_key", record.used_derived_key},
                          {"total_ms", milliseconds(record.total)},
                          {"queue_ms", milliseconds(record.queue_time())},
                          {"key_ms", milliseconds(record.key_time())},
                          {"synthesis_ms", milliseconds(record.synthesis_time())},
                          {"device_ms", milliseconds(record.device_time())},
                          {"covered_ms", milliseconds(covered(record.spans))}});
  }
  for (Observer* observer : observers_) observer->job_ended(record);
}

TimelinePage Timeline::page(uint64_t cursor) const {
  const std::scoped_lock lock(mutex_);
  // A cursor from the future is from before a restart.
  const uint64_t wanted = cursor <= recorded_ ? recorded_ - cursor : recorded_;
  const auto count = static_cast<ptrdiff_t>(std::min<uint64_t>(wanted, spans_.size()));
  return {{spans_.end() - count, spans_.end()}, recorded_};
}

}  // namespace filprove::telemetry
