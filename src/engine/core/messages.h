// All that goes into the core, and all that comes out of it.
#pragma once

#include <map>
#include <variant>

#include "base/log.h"
#include "engine/admission.h"
#include "engine/core/rank.h"
#include "engine/status.h"
#include "groth16/backend.h"
#include "keys/loader.h"

namespace filprove::engine::core {

using filecoin::CircuitId;
using Time = Clock::time_point;

// Zero is none of each. Callers number their jobs, below kFirstOwnJob.
using JobId = uint64_t;
using TaskId = uint64_t;
using KeyId = uint64_t;  // that of the task that opened it
inline constexpr JobId kFirstOwnJob = JobId{1} << 63;

// Card c has the main worker 2c, and may have the urgent worker 2c + 1.
using WorkerId = size_t;
inline constexpr WorkerId kOnHost = SIZE_MAX;
inline size_t card_of(WorkerId worker) { return worker / 2; }
inline bool is_urgent(WorkerId worker) { return worker % 2 == 1; }

enum class Purpose : uint8_t {
  kProof,
  kPieces,   // a PieceJob
  kPreload,  // brings a key into memory
  kDerive,   // makes a derived key, in pieces
};

enum class TaskKind : uint8_t {
  // On the host, for a job.
  kParse,
  kPrepare,  // fills witnesses, or cuts work into pieces, and offers the steps
  kVerify,
  kExamine,  // no card gives a valid proof: checks the input and the key
  kRelease,  // frees the job's memory
  // On the host, for nobody.
  kScan,     // lists the key folder
  kLook,     // inspects a circuit's files, and opens them if they are wanted
  kMeasure,  // asks each worker what a circuit needs
  kCheckKey,
  kCloseKey,
  kOpenCard,
  // On a worker.
  kStep,
  kTrial,   // proves a partition that failed again, from the key's file
  kWarm,    // brings a key onto the card
  kResize,  // gives the host's copy of a key a new size
  kDrop,
  kReleaseCard,
  kReserve,
  kConfigure,
  kTune,
};

struct Step {
  size_t index = 0;
  int partition = kAllPartitions;
};

// A piece of work with a beginning and an end. Each kind reads only some of the members.
struct Task {
  TaskKind kind{};
  JobId job = 0;
  WorkerId worker = kOnHost;
  KeyId key = 0;
  CircuitId circuit;
  Step step;
  // kResize: of the copy. kReleaseCard and kReserve: to keep. kExamine: for the CPU's proof, or
  // zero.
  uint64_t bytes = 0;
  bool is_derived = false;        // kTrial
  bool reads_ahead = false;       // kPrepare: offers each step once its part of the key is read
  bool pairs_quotients = false;   // kPrepare
  bool has_whole_key = false;     // kPrepare: one card does it all, and will hold all of the key
  size_t card = 0;                // kOpenCard
  std::vector<KeyId> evict;       // these leave the card first
  std::vector<JobId> guests;      // kStep: may share its reading of the key
  std::vector<WorkerId> workers;  // kPrepare: the job's. kMeasure: those to ask
  TaskId id = 0;
};

// What tasks report.

struct Parsed {
  CircuitId circuit;
  bool is_short = false;  // with a derived key, it reads little of the plain one
};
// By kVerify and kTrial.
struct Verified {
  std::optional<uint32_t> invalid_partition;
};
struct Examined {
  std::string corruption;  // empty if the key is sound too, which leaves the cards
};
struct Scanned {
  std::map<CircuitId, keys::KeyListing> listings;
};
struct KeyFacts {
  uint64_t bytes = 0;
  bool is_derived = false;
  keys::FileId params_file;
  keys::FileId derived_file;
  std::string params_path;
  std::string derived_path;
};
struct Looked {
  keys::Findings findings;
  std::optional<KeyFacts> opened;
};
struct Measured {
  // The host memory of a job on these workers.
  [[nodiscard]] uint64_t job_bytes(const auto& workers) const {
    uint64_t bytes = witness_bytes;
    for (const WorkerId worker : workers) bytes += needs.at(worker).least.host_bytes;
    return bytes;
  }

  uint64_t witness_bytes = 0;  // of all partitions
  uint64_t cpu_bytes = 0;      // that the CPU back end needs
  std::map<WorkerId, groth16::Needs> needs;
};
struct Checked {
  keys::FileId file;
  std::string corruption;
};
struct CardFacts {
  std::string name;  // such as "gpu0"
  bool is_gpu = false;
  // Of its main worker, and of its urgent one if it has that. Empty while it cannot be opened.
  std::vector<uint64_t> limit_bytes;
  std::string problem;  // why it cannot
  bool wants_tuning = false;
};
// By kWarm, the host memory that would hold the rest of the key. By kResize, what the copy has.
struct HostBytes {
  uint64_t bytes = 0;
};
struct Derived {
  keys::KeyListing listing;  // of the circuit's files, with the derived key that is now intact
};
using Report = std::variant<std::monostate, Parsed, Verified, Examined, Scanned, Looked, Measured,
                            Checked, CardFacts, HostBytes, Derived>;

// What a worker holds.
struct Holdings {
  [[nodiscard]] groth16::Footprint of(KeyId key) const {
    return keys.contains(key) ? keys.at(key) : groth16::Footprint();
  }

  uint64_t used_bytes = 0;
  std::map<KeyId, groth16::Footprint> keys;
};

// Events.

// A call asks for room in the queue, before its request is read.
struct Applied {
  JobId job = 0;
  filecoin::Kind kind = filecoin::Kind::kPorep;
  uint64_t bytes = 0;
  std::string name;
  Wait wait = Wait::kNever;
};
// A call that did not become a job has gone. With an error, that is recorded.
struct Withdrawn {
  JobId job = 0;
  Ending ending = Ending::kCancelled;
  std::optional<Error> error;
};
// The request of a call that was admitted has been read.
struct Submitted {
  JobId job = 0;
  Purpose purpose = Purpose::kProof;
  std::string name;
  uint64_t bytes = 0;
  Priority priority = Priority::kDefault;
  uint64_t host_bytes = 0;  // kPieces
};
struct PreloadAsked {
  JobId job = 0;
  CircuitId circuit;
};
struct Cancelled {
  JobId job = 0;
  Error error;
};
// From a kPrepare task, while it runs.
struct Offered {
  TaskId task = 0;
  std::vector<Step> steps;
};
struct Progressed {
  JobId job = 0;
  double percent = 0;
};
struct TaskEnded {
  TaskId task = 0;
  std::optional<Error> error;
  Report report;
  Holdings holdings;  // from a worker
};
// How long a task has shown no sign of life, and which of its files a read hangs in, if any.
struct Silent {
  TaskId task = 0;
  Clock::duration time{};
  std::string file;
};
struct EvictAsked {
  CircuitId circuit;
};
struct Reconfigured {};  // the workers have new settings to take
struct DerivedKeysAllowed {
  bool is_allowed = true;
};
struct IntakeRestricted {
  Intake intake = Intake::kAll;
};
struct SealingPaused {
  bool is_paused = true;
};
// Another daemon on the same cards needs their memory for jobs that go before our sealing.
struct WayAsked {
  bool is_asked = true;
};
struct BackgroundStopped {};
struct AllCancelled {
  JobClass up_to = kUrgent;
  Error error;
};
struct ShutDown {};
struct Tick {};
using Event =
    std::variant<Tick, Applied, Withdrawn, Submitted, PreloadAsked, Cancelled, Offered, Progressed,
                 TaskEnded, Silent, EvictAsked, Reconfigured, DerivedKeysAllowed, IntakeRestricted,
                 SealingPaused, WayAsked, BackgroundStopped, AllCancelled, ShutDown>;

// Actions.

struct Admit {
  JobId job = 0;
};
// A job begins, which may be one of the core's own.
struct Accept {
  JobId job = 0;
  Purpose purpose = Purpose::kProof;
  std::string name;
  filecoin::Kind kind = filecoin::Kind::kPorep;
  Rank rank;
  size_t position = 0;
};
// The job begins, or ceases, to wait for its key.
struct AwaitKey {
  JobId job = 0;
  bool is_waiting = true;
};
struct Start {
  Task task;
  std::optional<keys::LoadOrder> order;  // kLook
};
// It must still report its end.
struct Stop {
  TaskId task = 0;
};
struct PieceDone {
  JobId job = 0;
  size_t index = 0;
};
// Once for each job, and for each call that ends with an error.
struct End {
  JobId job = 0;
  bool was_accepted = true;
  Ending ending = Ending::kDone;
  std::optional<Error> error;
  KeyId key = 0;
  std::vector<WorkerId> workers;
};
struct Log {
  LogLevel level = LogLevel::kInfo;
  std::string message;
  std::vector<LogField> fields;
};
using Action = std::variant<Admit, Accept, AwaitKey, Start, Stop, PieceDone, End, Log>;
using Actions = std::vector<Action>;

}  // namespace filprove::engine::core
