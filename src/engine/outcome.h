// What goes into a job, and what comes of it.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/work.h"
#include "filecoin/circuit_id.h"

namespace filprove::engine {

// Numbered as Priority in the gRPC service. kDefault is that of the request's kind.
enum class Priority : uint8_t { kDefault, kLow, kNormal, kHigh, kCritical };

// "default", "low", "normal", "high" or "critical".
std::string_view priority_name(Priority priority);

struct Submission {
  filecoin::Request request;
  std::string request_id;  // a label: it need not be unique
  Priority priority = Priority::kDefault;
  bool keep_result = false;  // for Engine::find, until the result expires
  // Gets the job's spans and progress, and may stop it from checkpoint(). It must live until the
  // job has ended.
  Work* observer = nullptr;
};

struct JobSpan : Span {
  std::string job;
  std::string device;  // "gpu0", "gpu0-urgent", "cpu" or "cpu-urgent"; "host" around the steps
};

inline double seconds(Clock::duration time) { return std::chrono::duration<double>(time).count(); }
inline double milliseconds(Clock::duration time) {
  return std::chrono::duration<double, std::milli>(time).count();
}

// The time during which at least one span of these phases was open. With no phases, of any phase.
Clock::duration covered(std::span<const JobSpan> spans, std::initializer_list<Phase> phases = {});

struct Outcome {
  // The time of each part, as the gRPC service reports it. None exceeds `total`.
  [[nodiscard]] Clock::duration queue_time() const;
  [[nodiscard]] Clock::duration key_time() const;
  [[nodiscard]] Clock::duration synthesis_time() const;  // parse and witness
  [[nodiscard]] Clock::duration device_time() const;     // upload to msm_g2

  [[nodiscard]] bool cancelled() const { return error && error->fault() == Fault::kCancelled; }

  std::string job;
  filecoin::Kind kind = filecoin::Kind::kPorep;
  std::optional<filecoin::CircuitId> circuit;  // unset if the request did not parse
  std::optional<Error> error;                  // unset exactly when there is a proof
  std::string proof;                           // verified; the partitions one after another
  bool used_derived_key = false;
  Clock::time_point start;
  Clock::duration total{};
  std::vector<JobSpan> spans;
};

// Hears of every job. Called from many threads; must neither block nor throw.
class Listener {
 public:
  Listener() = default;
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  virtual ~Listener() = default;

  virtual void span_ended(const JobSpan& /*span*/, filecoin::Kind /*kind*/) {}
  virtual void job_ended(const Outcome& /*outcome*/) {}
};

}  // namespace filprove::engine
