// The record of one job: its spans, its progress, its cancellation and its outcome.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <shared_mutex>
#include <stop_token>

#include "engine/rank.h"
#include "engine/timeline.h"

namespace filprove::engine {

inline constexpr std::string_view kHost = "host";

// As a Work, it stands for what the job does on the host. Reports after its end are dropped.
class Job : public Work {
 public:
  struct Label {
    std::string id;
    filecoin::Kind kind = filecoin::Kind::kPorep;
    Rank rank;
    size_t position = 0;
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

  bool cancel(const std::string& reason);
  // For waits, after which checkpoint() throws if this ended them.
  [[nodiscard]] std::stop_token stop_token() const { return stop_.get_token(); }

  void update(const std::function<void(JobStatus&)>& change);
  [[nodiscard]] JobStatus status() const;

  // Ends the recording, and gives an outcome with the job's names, times and spans.
  Outcome close();
  void publish(Outcome outcome);
  [[nodiscard]] const Outcome& wait() const;
  [[nodiscard]] const Outcome* wait_for(Clock::duration limit) const;

 private:
  const Label label_;
  const Clock::time_point start_ = Clock::now();
  std::stop_source stop_;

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
  std::optional<Outcome> outcome_;
};

}  // namespace filprove::engine
