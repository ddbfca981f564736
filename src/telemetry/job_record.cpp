#include "telemetry/job_record.h"

#include <array>
#include <set>

#include "base/cause.h"

namespace filprove::telemetry {

std::string_view ending_name(Ending ending) {
  static constexpr auto kNames =
      std::to_array<std::string_view>({"done", "failed", "cancelled", "timed_out", "refused"});
  return kNames.at(static_cast<size_t>(ending));
}

Ending ending_of(const Error& error) {
  if (error.fault() != Fault::kCancelled) return Ending::kFailed;
  return error.cause() == Cause::kDeadline ? Ending::kTimedOut : Ending::kCancelled;
}

std::string_view fault_name(Fault fault) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"input", "usage", "key", "resource", "device", "machine", "cancelled"});
  return kNames.at(static_cast<size_t>(fault));
}

Clock::duration JobRecord::queue_time() const { return covered(spans, {Phase::kQueue}); }

Clock::duration JobRecord::key_time() const { return covered(spans, {Phase::kKeyLoad}); }

Clock::duration JobRecord::synthesis_time() const {
  return covered(spans, {Phase::kParse, Phase::kWitness});
}

Clock::duration JobRecord::device_time() const {
  return covered(spans, {Phase::kUpload, Phase::kEvaluate, Phase::kNtt, Phase::kMsmH,
                         Phase::kMsmBits, Phase::kMsmG1, Phase::kMsmG2});
}

std::vector<std::string> JobRecord::devices() const {
  std::set<std::string> names;
  for (const JobSpan& span : spans) {
    if (span.device != kHost) names.insert(span.device);
  }
  return {names.begin(), names.end()};
}

}  // namespace filprove::telemetry
