#include "engine/run/job.h"

#include <utility>

#include "filecoin/statement.h"

namespace filprove::engine {
namespace {

// A shorter wait is only the handover between two threads, and gets no span.
constexpr std::chrono::microseconds kShortestWait{100};

}  // namespace

Job::Job(core::JobId id, const Application& application, telemetry::Timeline* timeline)
    : id_(id),
      timeline_(timeline),
      idle_since_(Clock::now()),
      record_{{.job = application.request_id,
               .kind = application.kind,
               .priority = priority_name(default_priority(application.kind)),
               .started_at = std::chrono::system_clock::now(),
               .start = idle_since_,
               .origin = application.origin}} {}

void Job::when_decided(Admission::Callback callback) {
  std::optional<Error> refusal;
  {
    const Lock lock(mutex_);
    if (!is_decided_) {
      on_decision_ = std::move(callback);
      return;
    }
    refusal = refusal_;
  }
  callback(refusal);
}

void Job::decide(const std::optional<Error>& refusal) {
  Admission::Callback callback;
  {
    const Lock lock(mutex_);
    if (std::exchange(is_decided_, true)) return;
    refusal_ = refusal;
    callback = std::exchange(on_decision_, nullptr);
  }
  if (callback) callback(refusal);
}

void Job::submit(Work* observer, const telemetry::Origin& origin,
                 std::shared_ptr<const filecoin::Request> request) {
  const Lock lock(mutex_);
  observer_ = observer;
  has_observer_ = observer != nullptr;
  if (!origin.caller.empty() || record_.origin.caller.empty()) record_.origin = origin;
  record_.request = std::move(request);
}

void Job::accept(const core::Accept& accepted) {
  name_ = accepted.name;
  rank_ = accepted.rank;
  position_ = accepted.position;
  is_accepted_ = true;
  const Lock lock(mutex_);
  record_.job = name_;
  record_.priority = priority_name(rank_.priority);
  is_callers_ = accepted.purpose <= core::Purpose::kPieces;
  if (!is_callers_) return;
  auto request = std::exchange(record_.request, nullptr);
  timeline_->job_accepted(record_);
  record_.request = std::move(request);
}

void Job::count_in() {
  if (busy_++ > 0) return;
  const Span wait{Phase::kQueue, kAllPartitions, idle_since_, Clock::now() - idle_since_};
  if (wait.start == record_.start || wait.duration >= kShortestWait)
    add_span(telemetry::kHost, wait);
}

void Job::begin_work() {
  const Lock lock(mutex_);
  count_in();
}

void Job::end_work() {
  const Lock lock(mutex_);
  if (--busy_ == 0) idle_since_ = Clock::now();
}

void Job::await_key(bool is_waiting) {
  {
    const Lock lock(mutex_);
    if (is_waiting) {
      count_in();
      awaiting_key_since_ = Clock::now();
      return;
    }
    add_span(telemetry::kHost, {Phase::kKeyLoad, kAllPartitions, awaiting_key_since_,
                                Clock::now() - awaiting_key_since_});
  }
  end_work();
}

void Job::add_span(std::string_view device, const Span& span) {
  if (timeline_ == nullptr) return;
  timeline_->span_ended(record_.spans.emplace_back(span, name_, std::string(device)), record_.kind);
  if (observer_ != nullptr) observer_->record(span);
}

void Job::record(std::string_view device, const Span& span) {
  const Lock lock(mutex_);
  add_span(device, span);
}

void Job::checkpoint() {
  if (!has_observer_) return;
  const Lock lock(mutex_);
  if (observer_ != nullptr) observer_->checkpoint();
}

void Job::progress(std::string_view task, uint64_t done, uint64_t total) {
  const Lock lock(mutex_);
  if (observer_ != nullptr) observer_->progress(task, done, total);
}

void Job::parsed(const filecoin::Statement& statement) {
  const Lock lock(mutex_);
  if (timeline_ == nullptr) return;
  record_.circuit = statement.circuit_id();
  if (record_.origin.miner == 0) record_.origin.miner = statement.miner();
  if (record_.origin.sectors.empty()) record_.origin.sectors = statement.sectors();
  partitions_.resize(record_.circuit->partitions());
  timeline_->job_parsed(name_, *record_.circuit, record_.origin);
}

void Job::set_steps(size_t steps) {
  const Lock lock(mutex_);
  steps_ = steps;
}

void Job::update(size_t partition, const std::function<void(PartitionStatus&)>& change) {
  const Lock lock(mutex_);
  if (partition < partitions_.size()) change(partitions_[partition]);
}

void Job::describe(JobStatus& status) const {
  const Lock lock(mutex_);
  status.steps = steps_;
  status.partitions = partitions_;
  status.origin = record_.origin;
}

void Job::set_result(std::string result) {
  const Lock lock(mutex_);
  record_.proof = std::move(result);
}

void Job::end(const core::End& end, const telemetry::KeyResidency& key, bool used_derived_key) {
  auto outcome = std::make_unique<Outcome>();
  telemetry::Timeline* timeline = nullptr;
  {
    const Lock lock(mutex_);
    if (end.was_accepted) count_in();  // for the last wait
    if (is_callers_) timeline = timeline_;
    timeline_ = nullptr;
    observer_ = nullptr;
    *outcome = std::exchange(record_, {});
  }
  outcome->accepted = end.was_accepted;
  outcome->ending = end.ending;
  outcome->error = end.error;
  outcome->total = Clock::now() - outcome->start;
  outcome->used_derived_key = used_derived_key;
  outcome->key = key;
  if (end.error) outcome->proof.clear();
  if (!end.was_accepted) outcome->request.reset();
  if (timeline != nullptr) timeline->job_ended(*outcome);
  outcome->request.reset();
  if (end.ending == Ending::kRefused) decide(end.error);
  {
    const Lock lock(mutex_);
    outcome_ = std::move(outcome);
    published_.notify_all();
  }
  ended_.request_stop();
}

const Outcome& Job::wait() const {
  const Lock lock(mutex_);
  while (!outcome_) published_.wait(mutex_);
  return *outcome_;
}

const Outcome* Job::wait_for(Clock::duration limit) const {
  const Clock::time_point end = Clock::now() + limit;
  const Lock lock(mutex_);
  while (!outcome_ && Clock::now() < end) published_.wait_until(mutex_, end);
  return outcome_.get();
}

}  // namespace filprove::engine
