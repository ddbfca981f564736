#include "engine/timeline.h"

#include <algorithm>

#include "base/log.h"

namespace filprove::engine {

void Timeline::span_ended(const JobSpan& span, filecoin::Kind kind) {
  log_span(span, span.job, span.device);
  if (listener_ != nullptr) listener_->span_ended(span, kind);
  const std::scoped_lock lock(mutex_);
  if (spans_.size() == kMostSpans) spans_.pop_front();
  spans_.push_back(span);
  ++recorded_;
}

void Timeline::job_ended(const Outcome& outcome) {
  const std::string_view kind = filecoin::names_of(outcome.kind).queue;
  if (outcome.error) {
    log_record(outcome.cancelled() ? LogLevel::kInfo : LogLevel::kError,
               outcome.cancelled() ? "job cancelled" : "job failed",
               {{"job", outcome.job},
                {"kind", kind},
                {"total_ms", milliseconds(outcome.total)},
                {"fault", fault_name(outcome.error->fault())},
                {"reason", outcome.error->what()}});
  } else {
    log_info("job done", {{"job", outcome.job},
                          {"kind", kind},
                          {"circuit", outcome.circuit ? outcome.circuit->name() : ""},
                          {"derived_key", outcome.used_derived_key},
                          {"total_ms", milliseconds(outcome.total)},
                          {"queue_ms", milliseconds(outcome.queue_time())},
                          {"key_ms", milliseconds(outcome.key_time())},
                          {"synthesis_ms", milliseconds(outcome.synthesis_time())},
                          {"device_ms", milliseconds(outcome.device_time())},
                          {"covered_ms", milliseconds(covered(outcome.spans))}});
  }
  if (listener_ != nullptr) listener_->job_ended(outcome);
}

TimelinePage Timeline::page(uint64_t cursor) const {
  const std::scoped_lock lock(mutex_);
  // A cursor from the future is from before a restart.
  const uint64_t wanted = cursor <= recorded_ ? recorded_ - cursor : recorded_;
  const auto count = static_cast<ptrdiff_t>(std::min<uint64_t>(wanted, spans_.size()));
  return {{spans_.end() - count, spans_.end()}, recorded_};
}

}  // namespace filprove::engine
