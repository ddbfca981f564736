// A snapshot of an engine.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/outcome.h"
#include "keys/derivation_status.h"
#include "keys/state.h"

namespace filprove::engine {

enum class Stage : uint8_t { kQueued, kParsing, kKeyLoad, kWitness, kProving, kVerifying };
enum class PartitionState : uint8_t { kPending, kSynthesizing, kSynthesized, kOnDevice, kDone };

struct PartitionStatus {
  PartitionState state = PartitionState::kPending;
  Clock::duration witness_time{};
  Clock::duration device_time{};
};

struct JobStatus {
  std::string id;
  filecoin::Kind kind = filecoin::Kind::kPorep;
  std::optional<filecoin::CircuitId> circuit;
  Priority priority = Priority::kNormal;
  Stage stage = Stage::kQueued;
  Clock::duration age{};
  size_t steps = 0;
  size_t steps_done = 0;
  std::vector<PartitionStatus> partitions;
  // Empty, or what outside the daemon holds it up: a card's memory or a disk.
  std::string waiting_for;
  std::string_view state;  // as the scheduler names it, such as "awaiting_memory"
  std::string reason;      // why it waits; empty while a worker is at it
  bool lacks_card_memory = false;
  telemetry::Origin origin;
};

// A call that waits at a full queue.
struct CallStatus {
  std::string id;
  filecoin::Kind kind = filecoin::Kind::kPorep;
  Clock::duration age{};
  std::string reason;
};

// A connection that the daemon keeps up with a miner, such as a Lotus worker's session.
struct LinkStatus {
  std::string name;  // such as "lotus window-post"
  bool is_registered = false;
  std::optional<Clock::time_point> last_call;  // from the miner
  std::vector<std::string> silent_storage;     // the miner's URLs that do not answer from here
  std::string problem;                         // unless it is empty, the daemon is not ready
};

// A circuit that this host must serve.
struct Requirement {
  filecoin::CircuitId circuit;
  std::string problem;  // empty if a proof could be made now
};

// One of the two workers of a device.
struct LaneStatus {
  std::string name;  // as JobSpan::device
  std::string job;   // empty when idle
  std::optional<filecoin::Kind> kind;
  int partition = kAllPartitions;
  Clock::duration busy{};
};

struct DeviceStatus {
  bool is_gpu = false;
  int ordinal = 0;
  std::string name;
  std::string pci_address;  // as nvidia-smi prints them; empty for a CPU
  std::string uuid;
  std::string problem;      // empty, or why it is out of service
  bool has_failed = false;  // with an error, after which only a new process can use it
  std::string tuning;       // what was measured on it, as groth16::DeviceInfo has it
  // As groth16::DeviceInfo, for both lanes together.
  uint64_t total_bytes = 0;
  uint64_t free_bytes = 0;
  uint64_t limit_bytes = 0;
  uint64_t used_bytes = 0;
  uint64_t peak_bytes = 0;
  std::vector<LaneStatus> lanes;
};

// Hot: all of it is where a device computes. Warm: some is in memory. Cold: only in its file.
enum class Tier : uint8_t { kHot, kWarm, kCold };

struct KeyStatus {
  // An open key goes on proving whatever becomes of its file.
  [[nodiscard]] bool can_prove() const { return idle || is_usable(state); }

  filecoin::CircuitId circuit;
  keys::KeyState state = keys::KeyState::kMissing;  // of its file
  std::string problem;                              // why that cannot be used
  Tier tier = Tier::kCold;
  bool derived = false;
  uint64_t file_bytes = 0;
  uint64_t device_bytes = 0;
  uint64_t host_bytes = 0;
  uint32_t users = 0;
  bool is_required = false;
  std::optional<Clock::duration> idle;  // unset if it is not open
};

struct MemoryStatus {
  [[nodiscard]] uint64_t used_bytes() const { return request_bytes + work_bytes + key_bytes; }

  uint64_t budget_bytes = 0;
  uint64_t post_reserve_bytes = 0;
  uint64_t request_bytes = 0;
  uint64_t work_bytes = 0;  // witnesses and the back ends' scratch
  uint64_t key_bytes = 0;
};

struct Failure {
  std::string job;
  filecoin::Kind kind = filecoin::Kind::kPorep;
  Fault fault = Fault::kInput;
  std::string reason;
  Clock::time_point when;
};

struct Counts {
  Counts& operator+=(const Counts& other);

  uint64_t pending = 0;  // at Stage::kQueued
  uint64_t in_progress = 0;
  uint64_t completed = 0;
  uint64_t failed = 0;  // those that timed out included
  uint64_t cancelled = 0;
  uint64_t refused = 0;
  uint64_t timed_out = 0;
  uint64_t waiting = 0;  // calls that wait to be admitted
  uint64_t blocked = 0;  // jobs with a JobStatus::waiting_for
};

// The JobStatus::state of a job that the daemon which this one replaced is finishing.
inline constexpr std::string_view kInReplacedDaemon = "in_replaced_daemon";

struct Status {
  // Takes in the jobs, counts and failures of a replaced daemon.
  void add(const Status& other);
  // Of all kinds.
  [[nodiscard]] Counts total() const;
  // "serving", "draining", or "failed" when no device is left.
  [[nodiscard]] std::string_view state() const;
  // Empty if every required circuit could be proved now, and otherwise why not.
  [[nodiscard]] std::string unready() const;
  // The part of that which is about the required circuits.
  [[nodiscard]] std::string unable() const;

  Clock::duration uptime{};
  bool draining = false;
  std::string obstacle;         // as last given to Engine::report_obstacle
  size_t admitted = 0;          // unfinished jobs, and the requests that are being read
  size_t sealing_left = 0;      // the sealing among those, and its calls that wait
  size_t witness_slots = 0;     // jobs of one priority that may hold witnesses together
  std::vector<JobStatus> jobs;  // the unfinished ones, in the order of service
  std::vector<DeviceStatus> devices;
  std::vector<KeyStatus>
      keys;  // every circuit that is required, or whose key is open or not missing
  std::vector<keys::DerivationStatus> derivations;
  MemoryStatus memory;
  std::vector<Failure> failures;  // the latest first
  std::map<filecoin::Kind, Counts> counts;
  std::vector<CallStatus> calls;  // in order of arrival
  std::vector<LinkStatus> links;
  std::vector<Requirement> required;
};

// "queued", "parsing", "key_load", "witness", "proving" or "verifying".
std::string_view stage_name(Stage stage);
// "hot", "warm" or "cold".
std::string_view tier_name(Tier tier);

}  // namespace filprove::engine
