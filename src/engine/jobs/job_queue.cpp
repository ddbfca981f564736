#include "engine/jobs/job_queue.h"

#include <random>

namespace filprove::engine {
namespace {

uint64_t request_bytes(const filecoin::Request& request) {
  uint64_t bytes = request.vanilla_proof.size() + request.randomness.size() +
                   request.comm_r_old.size() + request.comm_r_new.size() +
                   request.comm_d_new.size();
  for (const std::string& proof : request.vanilla_proofs)
    bytes += sizeof(std::string) + proof.size();
  return bytes;
}

Application application_of(const Submission& submission) {
  return {submission.request.kind, request_bytes(submission.request),
          submission.request_id.substr(0, JobQueue::kMaxIdBytes), Wait::kNever, submission.origin};
}

Priority priority_of(const Submission& submission) {
  return submission.priority == Priority::kDefault ? default_priority(submission.request.kind)
                                                   : submission.priority;
}

std::string random_uuid() {
  static constexpr std::string_view kDigits = "0123456789abcdef";
  std::random_device random;
  std::string uuid = "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx";
  for (char& digit : uuid) {
    if (digit == 'x') digit = kDigits[random() % 16];
    if (digit == 'y') digit = kDigits[8 + (random() % 4)];
  }
  return uuid;
}

}  // namespace

JobQueue::JobQueue(const Settings& settings, std::array<uint64_t, kClaims> request_room,
                   Timeline& timeline)
    : result_lifetime_(settings.result_lifetime),
      timeline_(timeline),
      admissions_(settings, request_room, std::bind_front(&JobQueue::record_unstarted, this)) {}

std::string JobQueue::unused_id(const std::string& request_id) const {
  std::string id = request_id.empty() ? random_uuid() : request_id;
  while (by_id_.contains(id)) id += concat('#', arrivals_);
  return id;
}

void JobQueue::count(const telemetry::JobRecord& record) {
  Counts& counts = counts_[record.kind];
  if (record.ending == Ending::kDone) ++counts.completed;
  if (record.ending == Ending::kCancelled) ++counts.cancelled;
  if (record.ending == Ending::kRefused) ++counts.refused;
  if (record.ending == Ending::kTimedOut) ++counts.timed_out;
  if (record.ending != Ending::kFailed && record.ending != Ending::kTimedOut) return;
  ++counts.failed;
  failures_.emplace_front(record.job, record.kind, record.error->fault(), record.error->what(),
                          Clock::now());
  if (failures_.size() > kMaxFailures) failures_.pop_back();
}

void JobQueue::record_unstarted(const Application& application, Clock::time_point since,
                                Ending ending, const Error& error) {
  const Clock::duration waited = Clock::now() - since;
  const telemetry::JobRecord record{.job = application.request_id,
                                    .kind = application.kind,
                                    .priority = priority_name(default_priority(application.kind)),
                                    .started_at = std::chrono::system_clock::now() - waited,
                                    .start = since,
                                    .origin = application.origin,
                                    .accepted = false,
                                    .ending = ending,
                                    .error = error,
                                    .total = waited};
  {
    const std::scoped_lock lock(mutex_);
    count(record);
  }
  timeline_.job_ended(record);
}

void JobQueue::refuse(const Submission& submission, const Error& error) {
  record_unstarted(application_of(submission), Clock::now(), Ending::kRefused, error);
  throw Error(error);
}

std::shared_ptr<Job> JobQueue::admit(const Submission& submission, Admission admission) {
  if (submission.request_id.size() > kMaxIdBytes) {
    refuse(submission,
           Error(Fault::kInput, concat("the request id has ", submission.request_id.size(),
                                       " bytes, and the limit is ", kMaxIdBytes)));
  }
  const filecoin::Kind kind = submission.request.kind;
  admission = admissions_.confirm(std::move(admission), application_of(submission));

  std::unique_lock lock(mutex_);
  if (closed_) {
    lock.unlock();
    refuse(submission, Error(Fault::kMachine, Cause::kStopping, "the daemon is shutting down"));
  }
  const Rank rank{priority_of(submission), ++arrivals_, claim_of(kind) == kUrgent};
  const size_t ahead = std::distance(unfinished_.begin(), unfinished_.lower_bound(rank));
  auto job = std::make_shared<Job>(
      Job::Label{unused_id(submission.request_id), kind, rank, ahead, true, submission.origin},
      timeline_, submission.observer);
  unfinished_[rank] = {job, std::move(admission), submission.keep_result};
  by_id_[job->label().id] = job;
  lock.unlock();
  timeline_.job_accepted(job->first_record());
  return job;
}

void JobQueue::finish(const std::shared_ptr<Job>& job, Outcome outcome) {
  timeline_.job_ended(outcome);
  outcome.request.reset();
  const Job::Label& label = job->label();
  std::unique_lock lock(mutex_);
  // The slot is free before anybody hears of the end, and may come again.
  Admission admission = std::move(unfinished_.at(label.rank).admission);
  lock.unlock();
  admission = {};
  lock.lock();
  const Entry entry = std::move(unfinished_.extract(label.rank).mapped());
  count(outcome);

  if (entry.keep_result) {
    results_.emplace_back(Clock::now(), label.id);
  } else {
    by_id_.erase(label.id);
  }
  if (results_.size() > kMaxResults) {
    by_id_.erase(results_.front().second);
    results_.pop_front();
  }
  job->publish(std::move(outcome));
  last_end_ = Clock::now();
  if (unfinished_.empty()) emptied_.notify_all();
  lock.unlock();
  job->announce_end();
}

Rank JobQueue::next_rank(Priority priority) {
  const std::scoped_lock lock(mutex_);
  return {priority, ++arrivals_, /*is_urgent=*/false};
}

std::shared_ptr<Job> JobQueue::find(const std::string& id) const {
  const std::scoped_lock lock(mutex_);
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : found->second;
}

void JobQueue::forget_expired() {
  admissions_.expire();
  const std::scoped_lock lock(mutex_);
  while (!results_.empty() && Clock::now() - results_.front().first >= result_lifetime_) {
    by_id_.erase(results_.front().second);
    results_.pop_front();
  }
}

void JobQueue::close() {
  admissions_.restrict_to(Intake::kNone);
  const std::scoped_lock lock(mutex_);
  closed_ = true;
}

bool JobQueue::wait_until_empty(Clock::duration limit) {
  std::unique_lock lock(mutex_);
  return emptied_.wait_for(lock, limit, [&] { return unfinished_.empty(); });
}

void JobQueue::cancel_all(const std::string& reason, Claim up_to) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [rank, entry] : unfinished_) {
    if (claim_of(entry.job->label().kind) <= up_to) entry.job->cancel(reason, Cause::kStopping);
  }
}

std::optional<Clock::time_point> JobQueue::idle_since() const {
  const std::scoped_lock lock(mutex_);
  return unfinished_.empty() ? std::optional(last_end_) : std::nullopt;
}

void JobQueue::describe(Status& status) const {
  std::unique_lock lock(mutex_);
  for (const auto& [rank, entry] : unfinished_) status.jobs.push_back(entry.job->status());
  status.failures.assign(failures_.begin(), failures_.end());
  status.counts = counts_;
  lock.unlock();
  admissions_.describe(status);
  for (const filecoin::KindNames& names : filecoin::all_kinds()) status.counts[names.kind];
  for (const JobStatus& job : status.jobs) {
    Counts& counts = status.counts[job.kind];
    ++(job.stage == Stage::kQueued ? counts.pending : counts.in_progress);
  }
}

}  // namespace filprove::engine
