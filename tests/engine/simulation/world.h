// A host for the scheduler's core to run on, with no thread and no clock: its callers, cards, disk,
// neighbours and handovers all follow from one seed. It keeps books of its own, and after every
// event holds the core to them.
#pragma once

#include <algorithm>
#include <functional>
#include <random>

#include "engine/core/core.h"

namespace filprove::engine::simulation {

using namespace core;

// What a run saw, so that a test can tell that the faults really happen.
using Tally = std::map<std::string, uint64_t>;

class World {
 public:
  // With `trace`, it prints every event and action.
  World(uint64_t seed, Tally& tally, bool trace);
  // Throws std::logic_error at the first broken promise.
  void run();

 private:
  struct Gpu {
    uint64_t bytes = 0;
    uint64_t neighbour_bytes = 0;
    bool is_open = true;
    bool crashes = false;
    bool hangs = false;
    bool miscalculates = false;
    bool was_lost = false;  // as the core has said

    [[nodiscard]] bool is_sound() const { return is_open && !crashes && !hangs && !miscalculates; }
  };
  struct Backend {
    uint64_t limit = 0;
    uint64_t scratch = 0;
    std::map<KeyId, uint64_t> on_card;
    TaskId task = 0;
  };
  struct File {
    uint64_t version = 0;  // zero for no file
    bool is_corrupt = false;
  };
  struct Files {
    File params;
    File derived;
  };
  struct Key {
    CircuitId circuit;
    Files files;  // that were opened
    uint64_t shared_copy = 0;
    bool is_closed = false;
    bool was_checked = false;
  };
  struct Call {
    filecoin::Kind kind = filecoin::Kind::kPorep;
    Purpose purpose = Purpose::kProof;
    bool is_false = false;
    bool is_admitted = false;
    bool is_accepted = false;
    bool has_ended = false;
    uint64_t bytes_held = 0;
    int pieces_left = 0;
    TaskId preparing = 0;
    std::map<size_t, bool> steps;  // those done, and whether right
    bool is_verified = false;
    // For a PoSt: its deadline, and the cards that could have proved it all along.
    std::optional<Time> due;
    std::set<size_t> able_cards;
  };
  struct Busy {
    Task task;
    bool is_stopped = false;
    bool is_hung = false;
    uint64_t turn = 0;  // only its latest appointment counts
    std::function<Report()> finish;
  };

  // world.cpp: time, callers and faults.
  uint64_t number(uint64_t low, uint64_t high) { return low + (random_() % (high - low + 1)); }
  bool one_in(uint64_t count) { return random_() % count == 0; }
  void after(uint64_t milliseconds, std::function<void()> deed);
  void set_up();
  void plan_callers();
  void plan_faults();
  void for_a_while(std::function<void(bool)> change);
  void call(filecoin::Kind kind);
  void tell(const Event& event);
  void act(const Admit& admit);
  void act(const Accept& accept);
  void act(const AwaitKey& /*await*/) {}
  void act(const Start& start);
  void act(const Stop& stop);
  void act(const PieceDone& done);
  void act(const End& end);
  void act(const Log& log);

  // tasks.cpp: what tasks take, and how they turn out.
  void run_task(TaskId id, uint64_t milliseconds, std::function<Report()> finish);
  void end_task(TaskId id);
  void hang(TaskId id, uint64_t seconds);
  void start_on_host(const Task& task, const std::optional<keys::LoadOrder>& order);
  void start_preparing(const Task& task);
  void start_on_card(const Task& task);
  void offer_piece(JobId job);
  Looked look(const Task& task, const keys::LoadOrder& order);
  [[nodiscard]] keys::KeyListing listing_of(CircuitId circuit) const;
  [[nodiscard]] bool reads_files(const Task& task) const;
  [[nodiscard]] uint64_t room_on(WorkerId worker, bool within_limit) const;
  void take_scratch(WorkerId worker, uint64_t bytes);
  [[nodiscard]] Holdings holdings_of(WorkerId worker) const;
  [[nodiscard]] static groth16::Needs needs_of(CircuitId circuit);
  [[nodiscard]] static uint64_t key_bytes(CircuitId circuit);
  [[nodiscard]] static uint64_t witness_bytes(CircuitId circuit);

  // checks.cpp: the promises.
  void require(bool holds, const char* promise, JobId job = 0) const;
  void check();
  void check_accounts() const;
  void check_keys() const;
  void check_turn_of_derivation(WorkerId worker) const;
  void check_alarm(Time next_event);
  void note_what_is_provable();
  void check_at_rest() const;

  std::mt19937_64 random_;
  Tally& tally_;
  const bool trace_;
  Time now_;
  std::multimap<Time, std::function<void()>> agenda_;
  Settings settings_;
  Shares shares_;
  std::optional<Core> core_;

  std::vector<Gpu> gpus_;
  std::vector<Backend> backends_;
  std::map<CircuitId, Files> disk_;
  uint64_t versions_ = 0;
  int disk_hangs_ = 0;
  std::map<KeyId, Key> keys_;
  std::map<JobId, Call> calls_;
  std::set<JobId> open_calls_;
  std::map<TaskId, Busy> busy_;
  JobId last_call_ = 0;
  Time sealing_turn_ends_;  // it lasts as long as the piece of a derivation before it
  bool is_leaving_ = false;
};

inline constexpr uint64_t kSector = uint64_t{32} << 30;
inline constexpr uint64_t kTreeBytes = uint64_t{4} << 30;

}  // namespace filprove::engine::simulation
