// What an engine is told at its start.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "filecoin/circuit_id.h"
#include "groth16/tuning.h"
#include "keys/listing.h"

namespace filprove::engine {

using Duration = std::chrono::milliseconds;

// What a daemon remembers of its keys from one start to the next.
struct KeyHistory {
  bool operator==(const KeyHistory&) const = default;

  std::set<filecoin::CircuitId> served;  // it has had a usable key for these
  std::map<filecoin::CircuitId, keys::FileId>
      checked;  // the files that it has read and found sound
};

struct Settings {
  keys::KeyFolder keys;
  bool use_derived_keys = true;
  groth16::Tuning tuning;

  // Between two scans of the key folder. With zero, status shows only the keys that were asked for.
  Duration key_scan_interval = std::chrono::seconds(2);
  // How long a job whose key is open waits to learn whether the files have been replaced.
  Duration key_patience = std::chrono::milliseconds(200);

  // For daemons: report the folder's keys at the start and as they arrive, keep the key of the most
  // urgent kind warm, and load those of `preload` in the background.
  bool watch_keys = false;
  std::vector<filecoin::CircuitId> preload;
  // The circuits without which the host is not ready. Unset: those of `preload`, and those that it
  // has had a usable key for.
  std::optional<std::vector<filecoin::CircuitId>> require;
  KeyHistory key_history;
  bool checks_keys = false;  // reads each required key once

  // The keys to derive between jobs, and the pause after that has failed.
  std::vector<filecoin::CircuitId> derive;
  bool derives_unasked = false;  // also any that it has sealed with, if that pays
  Duration derive_retry = std::chrono::minutes(1);
  Duration derive_patience = std::chrono::seconds(10);  // then it takes turns with sealing
  bool tunes_unasked = false;
  Duration tune_after = std::chrono::seconds(10);  // of having no job
  Duration card_retry = std::chrono::seconds(5);   // between tries to open a card
  // Amid sealing, a WindowPoSt key of this size that is only on the disk is read a piece at a time.
  uint64_t read_ahead_bytes = uint64_t{4} << 30;

  // Host memory for requests, witnesses and keys. Unset, it is what the machine or the cgroup has,
  // less the margin; an unset margin is 5 GiB or a quarter of that memory, whichever is less.
  std::optional<uint64_t> memory_budget;
  std::optional<uint64_t> safety_margin;
  // The part of the budget that only PoSt may use. Unset: 5 GiB or an eighth, whichever is less.
  std::optional<uint64_t> post_reserve;
  // A job takes memory from another key only if that key has been idle for this long.
  Duration eviction_min_idle = std::chrono::minutes(5);

  uint32_t max_sealing_jobs = 64;    // unfinished ones
  uint32_t max_post_jobs = 64;       // for each kind of PoSt
  uint32_t lookahead = 1;            // jobs that hold witnesses beyond one for each device
  uint32_t max_waiting_calls = 512;  // for each of sealing, WindowPoSt and WinningPoSt
  // For room in the queue, and again for a card whose memory another program holds.
  Duration max_wait = std::chrono::minutes(30);
  Duration result_lifetime = std::chrono::minutes(10);
  // Hold each request until its job ends, for JobRecord::request. Otherwise it is freed once
  // parsed.
  bool keep_requests = false;

  // An idle GPU keeps the least memory in which a WindowPoSt can be proved.
  bool reserve_for_post = false;

  // Zero turns these off.
  Duration idle_release = std::chrono::minutes(10);  // then an idle GPU gets its memory back
  Duration stall_timeout = std::chrono::minutes(2);  // then a silent GPU counts as lost
};

}  // namespace filprove::engine
