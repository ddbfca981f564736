// All that the scheduler knows: jobs, keys, cards, tasks and accounts.
#pragma once

#include <deque>
#include <set>

#include "engine/core/messages.h"
#include "engine/memory/shares.h"

namespace filprove::engine::core {

// state.cpp has the transitions.
enum class JobState : uint8_t {
  kWaiting,  // a call at a full queue
  kReading,  // it has a slot, and its front end reads the request
  kQueued,   // for a parser
  kParsing,
  kAwaitingKey,
  kAwaitingTurn,  // enough better jobs hold witnesses
  kAwaitingMemory,
  kWorking,
  kVerifying,
  kAwaitingDiagnosis,  // another job's proof with this key failed first
  kDiagnosing,
  kRestarting,  // with another key, once its tasks have stopped
  kStopping,    // it ends once its tasks have stopped
  kReleasing,   // its caller has the outcome, and its memory is being freed
  kEnded,
};
std::string_view state_name(JobState state);
bool may_follow(JobState from, JobState to);

// A job on one of the workers that it may use.
struct Placement {
  enum Warmth : uint8_t { kCold, kOnCard, kWarm };

  Warmth warmth = kCold;
  uint64_t host_bytes_wanted = 0;
  std::set<KeyId> evicted;  // since it last tried with a full card
  KeyId next_to_evict = 0;
  std::optional<Time> retry_at;  // set while the last try found no room
  bool owes_trial = false;
};

struct Diagnosis {
  uint32_t partition = 0;
  bool tries_derived = false;
  bool has_right = false;
  std::set<WorkerId> wrong;
  std::optional<Examined> examined;
};

struct Job {
  // Whether a caller waits for its result: it has a slot, and shows in status.
  [[nodiscard]] bool is_callers() const { return purpose <= Purpose::kPieces; }
  [[nodiscard]] bool is_unfinished() const {
    return state >= JobState::kQueued && state <= JobState::kStopping;
  }
  [[nodiscard]] JobClass job_class() const { return class_of(kind); }

  JobId id = 0;
  Purpose purpose = Purpose::kProof;
  std::string name;
  filecoin::Kind kind = filecoin::Kind::kPorep;
  JobState state = JobState::kWaiting;
  Time since;
  Rank rank;

  Wait wait = Wait::kNever;
  JobClass slot_class = kSealing;
  uint64_t request_bytes = 0;
  bool has_waited = false;
  bool came_in_drain = false;

  std::optional<CircuitId> circuit;
  bool is_short = false;
  uint64_t look = 0;  // the request for a look at its key's files that it waits for
  KeyId key = 0;
  int attempts = 0;
  uint64_t bytes_needed = 0;
  uint64_t bytes_held = 0;

  std::map<WorkerId, Placement> workers;
  std::deque<Step> steps;  // offered, and not running
  size_t steps_done = 0;
  Time offered_at;
  bool is_prepared = false;
  TaskId host_task = 0;
  size_t steps_running = 0;         // and trials
  std::optional<Time> short_since;  // set while none of its workers has room
  std::string shortage;
  Diagnosis diagnosis;
  std::optional<Error> error;
  std::optional<Error> warming_error;
};

struct OpenKey : KeyFacts {
  CircuitId circuit;
  // It is not handed out again, and leaves memory when its last user has gone.
  bool is_retired = false;
  size_t users = 0;
  Time last_used;
  bool is_checked = false;
};

struct Circuit {
  [[nodiscard]] bool is_usable() const { return keys::is_usable(findings.entry.state); }

  keys::Findings findings;
  keys::Verdicts verdicts;
  uint64_t version = 0;  // grows whenever its files change
  KeyId open = 0;        // it outlasts its file, until a replacement has opened

  // Requests for a look are numbered. A look answers those that were made before it began, unless a
  // verdict has come since.
  uint64_t asked = 0;
  uint64_t answering = 0;
  uint64_t answered = 0;
  TaskId look = 0;
  Time looking_since;
  bool told_of_no_derived = false;

  TaskId measuring = 0;
  std::optional<Measured> measured;
  std::set<WorkerId> outdated;  // these have other settings than they were measured with
  std::optional<Error> measure_error;

  bool is_required = false;
  Time next_check;

  JobId preload = 0;  // the core's own
  uint64_t preloaded_version = 0;
  std::optional<Time> preload_again_at;
};

struct Derivation {
  keys::DerivationStatus status;
  JobId job = 0;
  uint64_t version = 0;  // of the circuit's files, when they were last considered
  std::optional<keys::KeyListing> done_with;
  std::optional<Time> retry_at;
};

enum class CardState : uint8_t { kClosed, kUp, kLost };

struct Card {
  CardState state = CardState::kClosed;
  std::string name;
  std::string problem;
  bool has_failed = false;  // with an error of its own, rather than by a verdict
  TaskId opening = 0;
  Time next_try;
};

struct Worker {
  bool exists = false;
  std::string name;
  bool is_gpu = false;
  uint64_t limit_bytes = 0;
  Holdings holdings;
  TaskId task = 0;

  bool needs_settings = false;
  std::optional<Time> tune_at;  // set while its card has not been measured
  bool has_made_way = false;
  std::optional<Time> idle_since;  // unset once it has given its memory back
  Time next_reserve;
};

// Host memory that a copy of a key holds until a job needs it. The main workers of all GPUs share
// one copy, whose holder is kOnHost.
using CopyId = std::pair<KeyId, WorkerId>;
struct HostCopy {
  uint64_t bytes = 0;
  TaskId resizing = 0;
  bool cannot_shrink = false;
};

struct Running : Task {
  Time since;
  bool is_stopped = false;
  bool is_abandoned = false;  // it hung, and its job has gone on without it
  Clock::duration silence{};
  std::string stuck_file;
};

struct SlotAccount {
  size_t jobs = 0;
  uint64_t bytes = 0;
};

struct State {
  Settings settings;
  Shares shares;

  std::map<JobId, Job> jobs;
  std::map<CircuitId, Circuit> circuits;
  std::map<KeyId, OpenKey> keys;
  std::vector<Card> cards;
  std::vector<Worker> workers;
  std::map<TaskId, Running> tasks;
  std::vector<Derivation> derivations;

  std::array<SlotAccount, kJobClasses> slots;
  std::array<uint64_t, kJobClasses> work_bytes{};
  uint64_t peak_sealing_bytes = 0;  // keys leave this much, or they would shrink for each job
  std::map<CopyId, HostCopy> copies;

  Intake intake = Intake::kAll;
  bool is_sealing_paused = false;
  bool is_way_asked = false;
  bool works_in_background = true;
  bool is_shut_down = false;
  bool is_derivation_starved = false;
  Time next_turn_to_derive;

  TaskId scan = 0;
  std::optional<Time> next_scan;
  bool has_surveyed = false;  // the first scan and its looks have ended
  std::optional<std::vector<CircuitId>> reported_keys;
  TaskId checking = 0;
  KeyHistory history;

  std::map<filecoin::Kind, Counts> counts;
  std::deque<Failure> failures;  // the latest first
  Time last_end;

  uint64_t arrivals = 0;
  TaskId last_task = 0;
  JobId last_own_job = kFirstOwnJob;
  std::optional<Time> wake_at;  // the next moment at which time alone changes anything
};

// Questions that the rules and the views both ask.

bool is_up(const State& state, WorkerId worker);
// Whether it hangs in a task that was given up, and in what: "a kernel" or "a read of FILE".
bool is_stuck(const State& state, WorkerId worker);
std::string stuck_in(const State& state, WorkerId worker);
// The same, or its task has been silent for a while.
bool is_silent(const State& state, WorkerId worker);
// Whether the job has workers, and every one is stuck.
bool is_stuck(const State& state, const Job& job);
// Empty while a card is up; otherwise why none is.
std::string no_card_left(const State& state);
// The urgent workers for a WinningPoSt that they hold whole, and otherwise the main workers that
// have room for the circuit. Without a circuit, all main workers.
std::vector<WorkerId> workers_for(const State& state, std::optional<CircuitId> circuit);
// Why workers_for() gave none.
Error lack_of_workers(const State& state, std::optional<CircuitId> circuit);
uint64_t bytes_in_copies(const State& state);
// What keeps a call out of the queue: nothing, or one of these.
enum class Objection : uint8_t { kDraining, kNoSlot, kNoBytes };
std::optional<Objection> objection_to(const State& state, const Job& call, bool is_first);
Error explain(const State& state, const Job& call, Objection objection);
// Only one WinningPoSt key fits an urgent worker: that of the network's usual sector size, or else
// the largest.
std::optional<CircuitId> urgent_key(std::span<const CircuitId> found);

}  // namespace filprove::engine::core
