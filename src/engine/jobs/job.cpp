#include "engine/jobs/job.h"

namespace filprove::engine {
namespace {

// A shorter wait is only the handover between two threads, and gets no span.
constexpr std::chrono::microseconds kShortestWait{100};

}  // namespace

Job::Busy::Busy(Job& job) : job_(job) {
  std::unique_lock lock(job_.mutex_);
  if (job_.busy_++ > 0) return;
  const Span wait{Phase::kQueue, kAllPartitions, job_.idle_since_, Clock::now() - job_.idle_since_};
  lock.unlock();
  if (wait.start == job_.start_ || wait.duration >= kShortestWait) job_.record(wait);
}

Job::Busy::~Busy() {
  const std::scoped_lock lock(job_.mutex_);
  if (--job_.busy_ == 0) job_.idle_since_ = Clock::now();
}

Job::Job(Label label, Timeline& timeline, Work* observer)
    : label_(std::move(label)),
      timeline_(&timeline),
      observer_(observer),
      status_{.id = label_.id, .kind = label_.kind, .priority = label_.rank.priority} {}

void Job::checkpoint() {
  if (stop_.stop_requested()) {
    const std::scoped_lock lock(mutex_);
    fail(Fault::kCancelled, cancel_cause_, cancel_reason_);
  }
  const std::shared_lock audience(audience_mutex_);
  if (observer_ != nullptr) observer_->checkpoint();
}

void Job::progress(std::string_view task, uint64_t done, uint64_t total) {
  const std::shared_lock audience(audience_mutex_);
  if (observer_ != nullptr) observer_->progress(task, done, total);
}

void Job::record_on(std::string_view device, const Span& span) {
  const std::shared_lock audience(audience_mutex_);
  if (timeline_ == nullptr) return;
  JobSpan placed{span, label_.id, std::string(device)};
  timeline_->span_ended(placed, label_.kind);
  if (observer_ != nullptr) observer_->record(span);
  const std::scoped_lock lock(mutex_);
  spans_.push_back(std::move(placed));
}

bool Job::cancel(const std::string& reason, Cause cause) {
  {
    const std::scoped_lock lock(mutex_);
    if (outcome_) return false;
    if (cancel_reason_.empty()) {
      cancel_reason_ = reason;
      cancel_cause_ = cause;
    }
  }
  stop_.request_stop();
  return true;
}

void Job::update(const std::function<void(JobStatus&)>& change) {
  const std::scoped_lock lock(mutex_);
  change(status_);
}

JobStatus Job::status() const {
  const std::scoped_lock lock(mutex_);
  JobStatus status = status_;
  status.age = Clock::now() - start_;
  return status;
}

telemetry::JobRecord Job::first_record() const {
  return {.job = label_.id,
          .kind = label_.kind,
          .priority = priority_name(label_.rank.priority),
          .started_at = started_at_,
          .start = start_,
          .origin = label_.origin};
}

Outcome Job::close(std::optional<Error> error) {
  const Busy ends_the_last_wait(*this);
  const std::scoped_lock lock(audience_mutex_, mutex_);
  timeline_ = nullptr;
  observer_ = nullptr;
  Outcome outcome{first_record()};
  outcome.error = std::move(error);
  if (outcome.error) outcome.ending = telemetry::ending_of(*outcome.error);
  outcome.circuit = status_.circuit;
  outcome.total = Clock::now() - start_;
  outcome.spans = std::move(spans_);
  return outcome;
}

void Job::publish(Outcome outcome) {
  const std::scoped_lock lock(mutex_);
  outcome_ = std::move(outcome);
  published_.notify_all();
}

const Outcome& Job::wait() const {
  std::unique_lock lock(mutex_);
  while (!outcome_) published_.wait(lock);
  return *outcome_;
}

const Outcome* Job::wait_for(Clock::duration limit) const {
  std::unique_lock lock(mutex_);
  published_.wait_for(lock, limit, [&] { return outcome_.has_value(); });
  return outcome_ ? &*outcome_ : nullptr;
}

}  // namespace filprove::engine
