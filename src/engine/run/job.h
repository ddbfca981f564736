// What a call's front end and the observers see of it: its admission, spans, progress and outcome.
#pragma once

#include <atomic>
#include <condition_variable>
#include <stop_token>

#include "base/mutex.h"
#include "engine/core/messages.h"
#include "telemetry/timeline.h"

namespace filprove::engine {

// Reports that come after its end are dropped.
class Job {
 public:
  // Without a timeline it leaves no records.
  Job(core::JobId id, const Application& application, telemetry::Timeline* timeline);

  [[nodiscard]] core::JobId id() const { return id_; }

  void when_decided(Admission::Callback callback);
  // Only the first decision counts.
  void decide(const std::optional<Error>& refusal);

  // Before accept(). `request` is kept for the observers of its end.
  void submit(Work* observer, const telemetry::Origin& origin,
              std::shared_ptr<const filecoin::Request> request);
  void accept(const core::Accept& accepted);
  // These do not change after accept().
  [[nodiscard]] bool is_accepted() const { return is_accepted_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const Rank& rank() const { return rank_; }
  [[nodiscard]] size_t position() const { return position_; }

  // Whenever nothing works on the job it is waiting, and gets a queue span.
  void begin_work();
  void end_work();
  void await_key(bool is_waiting);
  void record(std::string_view device, const Span& span);
  void checkpoint();
  void progress(std::string_view task, uint64_t done, uint64_t total);
  void parsed(const filecoin::Statement& statement);
  void set_steps(size_t steps);
  void update(size_t partition, const std::function<void(PartitionStatus&)>& change);
  // Adds what the core does not know.
  void describe(JobStatus& status) const;
  void set_result(std::string result);

  // Tells the observers, then those who wait, then the callbacks on end_token().
  void end(const core::End& end, const telemetry::KeyResidency& key, bool used_derived_key);
  [[nodiscard]] std::stop_token end_token() const { return ended_.get_token(); }
  [[nodiscard]] const Outcome& wait() const;
  [[nodiscard]] const Outcome* wait_for(Clock::duration limit) const;

 private:
  void count_in() REQUIRES(mutex_);
  void add_span(std::string_view device, const Span& span) REQUIRES(mutex_);

  const core::JobId id_;
  std::atomic<bool> is_accepted_ = false;
  std::string name_;
  Rank rank_;
  size_t position_ = 0;
  std::stop_source ended_;
  std::atomic<bool> has_observer_ = false;

  mutable Mutex mutex_;  // also held while the timeline or the observer is told anything
  mutable std::condition_variable_any published_;
  telemetry::Timeline* timeline_ GUARDED_BY(mutex_);
  Work* observer_ GUARDED_BY(mutex_) = nullptr;
  bool is_callers_ GUARDED_BY(mutex_) = true;
  bool is_decided_ GUARDED_BY(mutex_) = false;
  std::optional<Error> refusal_ GUARDED_BY(mutex_);
  Admission::Callback on_decision_ GUARDED_BY(mutex_);
  size_t busy_ GUARDED_BY(mutex_) = 0;
  Clock::time_point idle_since_ GUARDED_BY(mutex_);
  Clock::time_point awaiting_key_since_ GUARDED_BY(mutex_);
  size_t steps_ GUARDED_BY(mutex_) = 0;
  std::vector<PartitionStatus> partitions_ GUARDED_BY(mutex_);
  Outcome record_ GUARDED_BY(mutex_);
  std::unique_ptr<const Outcome> outcome_ GUARDED_BY(mutex_);
};

}  // namespace filprove::engine
