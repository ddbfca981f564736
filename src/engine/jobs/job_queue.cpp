#include "engine/job_queue.h"

#include <random>

#include "base/bytes.h"
#include "base/log.h"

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
    : limits_{{{settings.max_sealing_jobs, request_room[kSealing]},
               {settings.max_post_jobs, request_room[kPost]},
               {settings.max_post_jobs, request_room[kUrgent]}}},
      result_lifetime_(settings.result_lifetime),
      timeline_(timeline) {}

std::optional<Error> JobQueue::objection(Claim claim, uint64_t bytes) const {
  if (closed_) return closed_;
  const Load& load = loads_[claim];
  const Load& limit = limits_[claim];
  if (load.jobs >= limit.jobs) {
    return Error(Fault::kResource,
                 concat("the queue is full: ", load.jobs, " jobs like this one are unfinished (",
                        claim == kSealing ? "queue.max_sealing_jobs" : "queue.max_post_jobs", ")"));
  }
  // However small the budget, one request gets in.
  if (load.jobs > 0 && load.bytes + bytes > limit.bytes) {
    return Error(
        Fault::kResource,
        concat("the queue is full: requests like this one hold ", format_size(load.bytes),
               " of the ", format_size(limit.bytes), " that the memory budget gives them"));
  }
  return std::nullopt;
}

std::string JobQueue::unused_id(const std::string& request_id) const {
  std::string id = request_id.empty() ? random_uuid() : request_id;
  while (by_id_.contains(id)) id += concat('#', arrivals_);
  return id;
}

std::shared_ptr<Job> JobQueue::admit(const Submission& submission) {
  if (submission.request_id.size() > kMostIdBytes) {
    fail(Fault::kInput, "the request id has ", submission.request_id.size(),
         " bytes, and the limit is ", kMostIdBytes);
  }
  const filecoin::Kind kind = submission.request.kind;
  const Claim claim = claim_of(kind);
  const uint64_t bytes = request_bytes(submission.request);

  std::unique_lock lock(mutex_);
  if (const std::optional<Error> error = objection(claim, bytes)) {
    ++counts_[kind].refused;
    lock.unlock();
    log_warn("job refused", {{"job", submission.request_id},
                             {"kind", filecoin::names_of(kind).queue},
                             {"reason", error->what()}});
    throw Error(*error);
  }
  const bool by_default = submission.priority == Priority::kDefault;
  const Rank rank{by_default ? default_priority(kind) : submission.priority, ++arrivals_};
  const size_t ahead = std::distance(unfinished_.begin(), unfinished_.lower_bound(rank));
  auto job = std::make_shared<Job>(Job::Label{unused_id(submission.request_id), kind, rank, ahead},
                                   timeline_, submission.observer);
  unfinished_[rank] = {job, bytes, submission.keep_result};
  by_id_[job->label().id] = job;
  ++loads_[claim].jobs;
  loads_[claim].bytes += bytes;
  return job;
}

void JobQueue::finish(const std::shared_ptr<Job>& job, Outcome outcome) {
  timeline_.job_ended(outcome);
  const Job::Label& label = job->label();
  const std::scoped_lock lock(mutex_);
  const Entry entry = std::move(unfinished_.extract(label.rank).mapped());
  Load& load = loads_[claim_of(label.kind)];
  --load.jobs;
  load.bytes -= entry.bytes;

  Counts& counts = counts_[label.kind];
  if (!outcome.error) {
    ++counts.completed;
  } else if (outcome.cancelled()) {
    ++counts.cancelled;
  } else {
    ++counts.failed;
    failures_.emplace_front(label.id, label.kind, outcome.error->fault(), outcome.error->what(),
                            Clock::now());
    if (failures_.size() > kMostFailures) failures_.pop_back();
  }

  if (entry.keep_result) {
    results_.emplace_back(Clock::now(), label.id);
  } else {
    by_id_.erase(label.id);
  }
  if (results_.size() > kMostResults) {
    by_id_.erase(results_.front().second);
    results_.pop_front();
  }
  job->publish(std::move(outcome));
  last_end_ = Clock::now();
  if (unfinished_.empty()) emptied_.notify_all();
}

Rank JobQueue::next_rank(Priority priority) {
  const std::scoped_lock lock(mutex_);
  return {priority, ++arrivals_};
}

std::shared_ptr<Job> JobQueue::find(const std::string& id) const {
  const std::scoped_lock lock(mutex_);
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : found->second;
}

void JobQueue::forget_expired() {
  const std::scoped_lock lock(mutex_);
  while (!results_.empty() && Clock::now() - results_.front().first >= result_lifetime_) {
    by_id_.erase(results_.front().second);
    results_.pop_front();
  }
}

void JobQueue::close(const Error& error) {
  const std::scoped_lock lock(mutex_);
  if (!closed_) closed_ = error;
}

bool JobQueue::wait_until_empty(Clock::duration limit) {
  std::unique_lock lock(mutex_);
  return emptied_.wait_for(lock, limit, [&] { return unfinished_.empty(); });
}

void JobQueue::cancel_all(const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [rank, entry] : unfinished_) entry.job->cancel(reason);
}

std::optional<Clock::time_point> JobQueue::idle_since() const {
  const std::scoped_lock lock(mutex_);
  return unfinished_.empty() ? std::optional(last_end_) : std::nullopt;
}

void JobQueue::describe(Status& status) const {
  const std::scoped_lock lock(mutex_);
  status.draining = closed_.has_value();
  for (const auto& [rank, entry] : unfinished_) status.jobs.push_back(entry.job->status());
  for (const Load& load : loads_) status.memory.request_bytes += load.bytes;
  status.failures.assign(failures_.begin(), failures_.end());
  status.counts = counts_;
  for (const filecoin::KindNames& names : filecoin::all_kinds()) status.counts[names.kind];
  for (const JobStatus& job : status.jobs) {
    Counts& counts = status.counts[job.kind];
    ++(job.stage == Stage::kQueued ? counts.pending : counts.in_progress);
  }
}

}  // namespace filprove::engine
