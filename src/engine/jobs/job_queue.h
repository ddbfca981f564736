// The unfinished jobs, their names, and what is remembered of those that have ended.
#pragma once

#include <array>
#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>

#include "engine/jobs/admission.h"
#include "engine/jobs/job.h"
#include "engine/settings.h"

namespace filprove::engine {

class JobQueue {
 public:
  static constexpr size_t kMaxIdBytes = 256;
  static constexpr size_t kMaxResults = 1024;
  static constexpr size_t kMaxFailures = 20;

  // `request_room` bounds the bytes of each claim's unfinished requests.
  JobQueue(const Settings& settings, std::array<uint64_t, kClaims> request_room,
           Timeline& timeline);

  [[nodiscard]] Admissions& admissions() { return admissions_; }
  // Throws as Engine::submit.
  std::shared_ptr<Job> admit(const Submission& submission, Admission admission);
  // Counts and reports a job that is not taken, and throws the error.
  [[noreturn]] void refuse(const Submission& submission, const Error& error);
  // Frees the job's slot, reports the outcome and hands it to those who wait.
  void finish(const std::shared_ptr<Job>& job, Outcome outcome);
  // A rank for work that is not a job.
  Rank next_rank(Priority priority);

  [[nodiscard]] std::shared_ptr<Job> find(const std::string& id) const;
  void forget_expired();

  // Refuses all jobs from now on.
  void close();
  // Whether all jobs ended in time.
  bool wait_until_empty(Clock::duration limit);
  // Those of `up_to` and the claims before it.
  void cancel_all(const std::string& reason, Claim up_to = kUrgent);

  [[nodiscard]] std::optional<Clock::time_point> idle_since() const;
  // Fills in jobs, failures, counts and the requests' memory.
  void describe(Status& status) const;

 private:
  struct Entry {
    std::shared_ptr<Job> job;
    Admission admission;
    bool keep_result = false;
  };

  void record_unstarted(const Application& application, Clock::time_point since, Ending ending,
                        const Error& error);
  // These need the lock.
  void count(const telemetry::JobRecord& record);
  [[nodiscard]] std::string unused_id(const std::string& request_id) const;

  const Duration result_lifetime_;
  Timeline& timeline_;
  Admissions admissions_;  // it reports to this queue, so it is never called under the lock

  mutable std::mutex mutex_;
  std::condition_variable emptied_;
  bool closed_ = false;
  uint64_t arrivals_ = 0;
  Clock::time_point last_end_ = Clock::now();
  std::map<Rank, Entry> unfinished_;
  std::map<std::string, std::shared_ptr<Job>> by_id_;
  std::deque<std::pair<Clock::time_point, std::string>> results_;  // the oldest first
  std::deque<Failure> failures_;
  std::map<filecoin::Kind, Counts> counts_;
};

}  // namespace filprove::engine
