// Writes kept requests on a thread of its own, since one can take a second.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <stop_token>

#include "telemetry/history/cpu_timer.h"
#include "telemetry/history/recorder.h"

namespace filprove::telemetry {

// Safe from any thread.
class RequestKeeper {
 public:
  using Request = std::shared_ptr<const filecoin::Request>;

  // The options must outlive it.
  explicit RequestKeeper(const Recorder::Options& options) : options_(options) {}

  // The body of its thread. Asked to stop, it first writes what it was given.
  void run(const std::stop_token& stop, CpuNanoseconds& cpu);

  // One request is held however small this is.
  void limit_memory(uint64_t bytes) { most_held_bytes_ = bytes; }
  // The same request, counted against that limit while it is held. Null if it does not fit.
  [[nodiscard]] Request hold(const Request& request) const;
  // Takes what hold() gave, once the job has its number.
  void keep(Entry entry, Request request);
  // How many could not be kept.
  [[nodiscard]] uint64_t dropped() const { return dropped_; }

 private:
  void drop(std::string_view reason);

  const Recorder::Options& options_;
  const std::shared_ptr<std::atomic<uint64_t>> held_bytes_ =
      std::make_shared<std::atomic<uint64_t>>();
  std::atomic<uint64_t> most_held_bytes_ = 0;
  std::atomic<uint64_t> dropped_ = 0;

  std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::deque<std::pair<Entry, Request>> waiting_;
};

}  // namespace filprove::telemetry
