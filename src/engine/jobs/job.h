// The record of one job: its spans, its progress, its cancellation and its outcome.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <shared_mutex>
#include <stop_token>

#include "base/cause.h"
#include "engine/jobs/rank.h"
#include "engine/status.h"
#include "telemetry/timeline.h"

namespace filprove::engine {

using telemetry::kHost;
using telemetry::Timeline;

// The context for the job's host-side work: it takes spans and progress, and throws once the job is
// cancelled. Reports that come after its end are dropped.
class Job : public Work {
 public:
  struct Label {
    std::string id;
    filecoin::Kind kind = filecoin::Kind::kPorep;
    Rank rank;
    size_t position = 0;
    bool waits_for_cards = true;  // whose memory another program holds
    telemetry::Origin origin;
  };

  // Marks work on the job. Whenever there is none, the job is waiting, and gets a queue span.
  class Busy {
   public:
    explicit Busy(Job& job);
    Busy(const Busy&) = delete;
    Busy& operator=(const Busy&) = delete;
    ~Busy();

   private:
    Job& job_;
  };

  Job(Label label, Timeline& timeline, Work* observer);

  [[nodiscard]] const Label& label() const { return label_; }

  void record(const Span& span) override { record_on(kHost, span); }
  void checkpoint() override;
  void progress(std::string_view task, uint64_t done, uint64_t total) override;
  void record_on(std::string_view device, const Span& span);

  // The first call decides the error.
  bool cancel(const std::string& reason, Cause cause = Cause::kOther);
  // For waits, after which checkpoint() throws if this ended them.
  [[nodiscard]] std::stop_token stop_token() const { return stop_.get_token(); }

  void update(const std::function<void(JobStatus&)>& change);
  [[nodiscard]] JobStatus status() const;

  // With what is known from the start.
  [[nodiscard]] telemetry::JobRecord first_record() const;
  // Ends the recording, and gives an outcome with the job's names, times, spans and ending.
  Outcome close(std::optional<Error> error = {});
  // Wakes the threads that wait.
  void publish(Outcome outcome);
  // After publish(), with no lock held: runs the callbacks on end_token().
  void announce_end() { ended_.request_stop(); }
  [[nodiscard]] std::stop_token end_token() const { return ended_.get_token(); }
  [[nodiscard]] const Outcome& wait() const;
  [[nodiscard]] const Outcome* wait_for(Clock::duration limit) const;

 private:
  const Label label_;
  const Clock::time_point start_ = Clock::now();
  const std::chrono::system_clock::time_point started_at_ = std::chrono::system_clock::now();
  std::stop_source stop_;
  std::stop_source ended_;

  std::shared_mutex audience_mutex_;  // before mutex_; held while they are told anything
  Timeline* timeline_;                // null once closed
  Work* observer_;

  mutable std::mutex mutex_;
  mutable std::condition_variable published_;
  JobStatus status_;
  std::vector<JobSpan> spans_;
  size_t busy_ = 0;
  Clock::time_point idle_since_ = start_;
  std::string cancel_reason_;
  Cause cancel_cause_ = Cause::kOther;
  std::optional<Outcome> outcome_;
};

}  // namespace filprove::engine
