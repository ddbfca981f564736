// What an engine is told at its start.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "filecoin/circuit_id.h"
#include "groth16/tuning.h"

namespace filprove::engine {

using Duration = std::chrono::milliseconds;

struct KeyFolder {
  std::filesystem::path path;
  bool dev_params = false;  // accept keys whose verifying key is not the official one
};

struct Settings {
  KeyFolder keys;
  bool use_derived_keys = true;
  groth16::Tuning tuning;

  // For daemons: report the folder's keys at the start and as they arrive, keep the key of the most
  // urgent kind warm, and load those of `preload` in the background.
  bool watch_keys = false;
  std::vector<filecoin::CircuitId> preload;

  // Host memory for requests, witnesses and keys. Unset, it is what the machine or the cgroup has,
  // less the margin; an unset margin is 5 GiB or a quarter of that memory, whichever is less.
  std::optional<uint64_t> memory_budget;
  std::optional<uint64_t> safety_margin;
  // The part of the budget that only PoSt may use. Unset: 5 GiB or an eighth, whichever is less.
  std::optional<uint64_t> post_reserve;
  // A job takes memory from another key only if that key has been idle for this long.
  Duration eviction_min_idle = std::chrono::minutes(5);

  uint32_t max_sealing_jobs = 64;  // unfinished ones
  uint32_t max_post_jobs = 64;     // for each kind of PoSt
  uint32_t lookahead = 1;          // jobs that hold witnesses beyond one for each device
  Duration result_lifetime = std::chrono::minutes(10);

  // Zero turns these off.
  Duration idle_release = std::chrono::minutes(10);  // then an idle GPU gets its memory back
  Duration stall_timeout = std::chrono::minutes(2);  // then a silent GPU counts as lost
};

}  // namespace filprove::engine
