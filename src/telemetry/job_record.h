// What is known of a job, as plain data, and the interface of those who want to be told.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "filecoin/circuit_id.h"
#include "telemetry/spans.h"

namespace filprove::telemetry {

enum class Ending : uint8_t { kDone, kFailed, kCancelled, kTimedOut, kRefused };

// "done", "failed", "cancelled", "timed_out" or "refused".
std::string_view ending_name(Ending ending);
// Of a job that was accepted, and ended with this error.
Ending ending_of(const Error& error);
// "input", "usage", "key", "resource", "device", "machine" or "cancelled".
std::string_view fault_name(Fault fault);

// Where a job's key was when the job ended. What was in neither place streamed from its file.
struct KeyResidency {
  uint64_t bytes = 0;         // of the key's points; zero if the job did not get as far as its key
  uint64_t device_bytes = 0;  // summed over the devices that the job could use
  uint64_t host_bytes = 0;
};

// Whose job it is, as far as that is known.
struct Origin {
  std::string caller;  // the front end and its peer, such as "lotus 10.0.0.7"
  uint64_t miner = 0;
  std::vector<uint64_t> sectors;
  // After this the proof is of no use to the caller.
  std::optional<Clock::time_point> deadline;
  bool deadline_is_estimate = false;  // the caller gave none
};

struct JobRecord {
  // The time of each part, as the gRPC service reports it. None exceeds `total`.
  [[nodiscard]] Clock::duration queue_time() const;
  [[nodiscard]] Clock::duration key_time() const;
  [[nodiscard]] Clock::duration synthesis_time() const;  // parse and witness
  [[nodiscard]] Clock::duration device_time() const;     // upload to msm_g2

  // Whether its caller gave up, by cancelling or by a deadline.
  [[nodiscard]] bool cancelled() const { return error && error->fault() == Fault::kCancelled; }
  // The devices that have a span, sorted. Without the host.
  [[nodiscard]] std::vector<std::string> devices() const;

  // Known from the start.
  std::string job;
  filecoin::Kind kind = filecoin::Kind::kPorep;
  std::string_view priority;  // "low", "normal", "high" or "critical"
  std::chrono::system_clock::time_point started_at;
  Clock::time_point start;  // the same moment, on the clock of the spans
  Origin origin;
  // False for a call that ended before it became a job. Its id may be that of another job.
  bool accepted = true;

  // Known at the end.
  Ending ending = Ending::kDone;
  std::optional<Error> error;                  // unset exactly when it is done
  std::optional<filecoin::CircuitId> circuit;  // unset if the request did not parse
  Clock::duration total{};
  std::vector<JobSpan> spans;
  bool used_derived_key = false;
  KeyResidency key;
  // Set only for Observer::job_ended of an accepted job, and only if the engine keeps requests. An
  // observer that holds on to it answers for the memory.
  std::shared_ptr<const filecoin::Request> request;
};

// Is told of every job. Called from many threads; must neither block nor throw.
class Observer {
 public:
  Observer() = default;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() = default;

  // Before any of the job's spans. Not for a refused job.
  virtual void job_accepted(const JobRecord& /*record*/) {}
  virtual void job_parsed(const std::string& /*job*/, filecoin::CircuitId /*circuit*/,
                          const Origin& /*origin*/) {}
  virtual void span_ended(const JobSpan& /*span*/, filecoin::Kind /*kind*/) {}
  // Before the job's caller hears of it.
  virtual void job_ended(const JobRecord& /*record*/) {}
};

using Observers = std::vector<Observer*>;

}  // namespace filprove::telemetry
