// A job as the history holds it.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "telemetry/spans.h"
#include "telemetry/wall_time.h"

namespace filprove::telemetry {

struct JobRecord;

// What holds for a daemon's whole life: "build", "driver", each device's model, and settings under
// their configuration keys.
using Setup = std::map<std::string, std::string>;
using Numbers = std::map<std::string, double>;

// The names of a job's conditions. Those of the card are there only with NVML.
namespace condition {
inline constexpr const char* kDerivedKey = "derived_key";        // 0 or 1
inline constexpr const char* kKeyOnDevice = "key_on_device";     // a share of the key, 0 to 1
inline constexpr const char* kKeyInMemory = "key_in_memory";     // a share of the key
inline constexpr const char* kOtherJobs = "other_jobs";          // 1 if another was unfinished
inline constexpr const char* kClock = "clock_mhz";               // of the multiprocessors
inline constexpr const char* kPowerThrottle = "power_throttle";  // a share of the job's time
inline constexpr const char* kHeatThrottle = "heat_throttle";    // a share of the job's time
inline constexpr const char* kLinkWidth = "link_width";
inline constexpr const char* kLinkGeneration = "link_generation";
inline constexpr const char* kOtherPrograms = "other_programs";  // with a context on the card
inline constexpr const char* kOthersLoad = "others_load";        // their share of the card's time
inline constexpr const char* kCardMemory = "card_used_bytes";    // by all programs
}  // namespace condition

inline constexpr std::string_view kInterrupted = "interrupted";
inline constexpr auto kOutcomes = std::to_array<std::string_view>(
    {"done", "failed", "cancelled", "timed_out", "refused", kInterrupted});

struct Entry {
  // Whether its time says something about the prover's speed.
  [[nodiscard]] bool comparable() const { return outcome == "done" && !cold; }
  [[nodiscard]] std::string build() const;
  [[nodiscard]] bool is_post() const;
  // Its circuit, or its kind if it has none.
  [[nodiscard]] const std::string& work() const { return circuit.empty() ? kind : circuit; }
  // The seconds that were left before its deadline when it ended.
  [[nodiscard]] std::optional<double> margin() const;

  int64_t number = 0;  // given by the history; unlike `job`, it is unique
  std::string job;
  std::string kind;
  std::string circuit;  // empty if the request was not parsed
  std::string priority;
  std::string outcome;  // one of kOutcomes
  std::string fault;
  std::string reason;
  WallTime started;
  double seconds = 0;
  double working_seconds = 0;  // in any phase but queue and key_load
  bool cold = false;           // it had to load its key
  bool slow = false;           // unusually so, among the jobs before it
  std::string device;          // "cpu", "gpu0" or "gpu0+gpu1"; empty if it reached none
  Numbers phases;              // seconds
  Numbers conditions;
  Setup setup;
  // Their starts count from the clock's zero, which stands for `started`. Lists leave them out.
  std::vector<JobSpan> spans;

  std::string caller;
  uint64_t miner = 0;  // zero if it is not known
  std::vector<uint64_t> sectors;
  std::optional<double> allowed_seconds;  // from its start to its deadline
  bool deadline_is_estimate = false;
};

// For each device, such as "gpu0", the seconds during which it had one of these spans open.
Numbers card_seconds(std::span<const JobSpan> spans);

// All but the number, the setup, `slow`, and conditions other than the key's.
Entry entry_of(const JobRecord& record);

}  // namespace filprove::telemetry
