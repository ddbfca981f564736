#include "engine/core/state.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/cause.h"
#include "cuda/backend.h"

namespace filprove::engine::core {
namespace {

using enum JobState;

struct StateRow {
  std::string_view name;
  std::vector<JobState> next;
};

// In the order of JobState.
const StateRow& row_of(JobState state) {
  static const auto& rows = *new std::vector<StateRow>{
      {"waiting", {kReading, kEnded}},
      {"reading", {kQueued, kAwaitingKey, kAwaitingTurn, kWorking, kEnded}},
      {"queued", {kParsing, kStopping}},
      {"parsing", {kAwaitingKey, kStopping}},
      {"awaiting_key", {kAwaitingTurn, kWorking, kStopping}},
      {"awaiting_turn", {kAwaitingMemory, kAwaitingKey, kStopping}},
      {"awaiting_memory", {kWorking, kAwaitingKey, kStopping}},
      {"working", {kVerifying, kRestarting, kStopping}},
      {"verifying", {kAwaitingDiagnosis, kStopping}},
      {"awaiting_diagnosis", {kDiagnosing, kRestarting, kStopping}},
      {"diagnosing", {kRestarting, kStopping}},
      {"restarting", {kAwaitingKey, kStopping}},
      {"stopping", {kReleasing}},
      {"releasing", {kEnded}},
      {"ended", {}},
  };
  return rows.at(static_cast<size_t>(state));
}

const groth16::Needs* needs_of(const State& state, CircuitId circuit, WorkerId worker) {
  const std::optional<Measured>& measured = state.circuits.at(circuit).measured;
  return measured && measured->needs.contains(worker) ? &measured->needs.at(worker) : nullptr;
}

size_t max_jobs(const Settings& settings, JobClass of) {
  return of == kSealing ? settings.max_sealing_jobs : settings.max_post_jobs;
}

}  // namespace

std::string_view state_name(JobState state) { return row_of(state).name; }

bool may_follow(JobState from, JobState to) {
  return std::ranges::count(row_of(from).next, to) > 0;
}

bool is_up(const State& state, WorkerId worker) {
  return state.workers[worker].exists && state.cards[card_of(worker)].state == CardState::kUp;
}

bool is_stuck(const State& state, WorkerId worker) {
  const TaskId task = state.workers[worker].task;
  return task != 0 && state.tasks.at(task).is_abandoned;
}

bool is_silent(const State& state, WorkerId worker) {
  const TaskId task = state.workers[worker].task;
  return is_stuck(state, worker) || (task != 0 && state.tasks.at(task).silence > Clock::duration());
}

std::string stuck_in(const State& state, WorkerId worker) {
  const std::string& file = state.tasks.at(state.workers[worker].task).stuck_file;
  return file.empty() ? "a kernel" : "a read of " + file;
}

bool is_stuck(const State& state, const Job& job) {
  const auto hangs = [&](const auto& entry) { return is_stuck(state, entry.first); };
  return !job.workers.empty() && std::ranges::all_of(job.workers, hangs);
}

std::string no_card_left(const State& state) {
  std::string problems;
  for (const Card& card : state.cards) {
    if (card.state == CardState::kUp) return {};
    if (card.state == CardState::kLost) problems += (problems.empty() ? "" : "; ") + card.problem;
  }
  return problems;
}

std::vector<WorkerId> workers_for(const State& state, std::optional<CircuitId> circuit) {
  std::vector<WorkerId> urgent;
  std::vector<WorkerId> main;
  for (WorkerId id = 0; id < state.workers.size(); ++id) {
    if (!is_up(state, id)) continue;
    if (!circuit && !is_urgent(id)) main.push_back(id);
    const groth16::Needs* needs = circuit ? needs_of(state, *circuit, id) : nullptr;
    if (needs == nullptr) continue;
    const Worker& worker = state.workers[id];
    const bool holds_whole = worker.is_gpu ? needs->ideal.device_bytes <= worker.limit_bytes
                                           : needs->ideal.host_bytes <= cuda::kUrgentLimitBytes;
    if (!is_urgent(id)) {
      if (needs->least.device_bytes <= worker.limit_bytes) main.push_back(id);
    } else if (class_of(circuit->kind) == kUrgent && holds_whole && !is_stuck(state, id)) {
      urgent.push_back(id);
    }
  }
  return urgent.empty() ? main : urgent;
}

Error lack_of_workers(const State& state, std::optional<CircuitId> circuit) {
  const auto is_lost = [](const Card& card) { return card.state == CardState::kLost; };
  const auto lost = std::ranges::find_if(state.cards, is_lost);
  for (WorkerId id = 0; circuit && id < state.workers.size(); id += 2) {
    const groth16::Needs* needs = needs_of(state, *circuit, id);
    if (needs == nullptr || !is_up(state, id)) continue;
    const uint64_t beside = state.workers[id + 1].limit_bytes;
    return {lost == state.cards.end() ? Fault::kResource : Fault::kDevice,
            concat(circuit->name(), " needs a VRAM limit of at least ",
                   (beside + needs->least.device_bytes + kMiB - 1) / kMiB,
                   "MiB (--vram-limit, or gpus.vram_limit), and ", state.workers[id].name,
                   " has a limit of ", format_size(beside + state.workers[id].limit_bytes),
                   lost == state.cards.end() ? "" : "; " + lost->problem)};
  }
  return {Fault::kDevice, "no device is left: " + no_card_left(state)};
}

uint64_t bytes_in_copies(const State& state) {
  uint64_t bytes = 0;
  for (const auto& [id, copy] : state.copies) bytes += copy.bytes;
  return bytes;
}

std::optional<Objection> objection_to(const State& state, const Job& call, bool is_first) {
  const bool is_shut_out = state.intake >= Intake::kPostOnly || call.came_in_drain;
  if (state.intake == Intake::kNone || (call.slot_class == kSealing && is_shut_out)) {
    return Objection::kDraining;
  }
  const SlotAccount& taken = state.slots[call.slot_class];
  if (taken.jobs >= max_jobs(state.settings, call.slot_class)) return Objection::kNoSlot;
  // However small the budget, one request gets in.
  const bool fits = taken.bytes + call.request_bytes <= state.shares.requests[call.slot_class];
  if (!is_first || (taken.jobs > 0 && !fits)) return Objection::kNoBytes;
  return std::nullopt;
}

Error explain(const State& state, const Job& call, Objection objection) {
  const SlotAccount& taken = state.slots[call.slot_class];
  if (objection == Objection::kDraining) {
    return {Fault::kMachine, Cause::kStopping,
            state.intake == Intake::kAll
                ? "the daemon is drained, and takes no sealing until `filprove drain --undo`"
                : "the daemon is shutting down"};
  }
  if (objection == Objection::kNoSlot) {
    return {Fault::kResource, Cause::kQueueFull,
            concat("the queue is full: ", taken.jobs, " jobs like this one are unfinished (queue.",
                   call.slot_class == kSealing ? "max_sealing_jobs)" : "max_post_jobs)")};
  }
  return {Fault::kResource, Cause::kQueueFull,
          concat("the queue is full: requests like this one hold ", format_size(taken.bytes),
                 " of the ", format_size(state.shares.requests[call.slot_class]),
                 " that the memory budget gives them")};
}

std::optional<CircuitId> urgent_key(std::span<const CircuitId> found) {
  const auto merit = [](CircuitId id) {
    return std::pair(id.sector_bytes == 32 * kGiB, id.sector_bytes);
  };
  std::optional<CircuitId> best;
  for (const CircuitId id : found) {
    if (class_of(id.kind) == kUrgent && (!best || merit(id) > merit(*best))) best = id;
  }
  return best;
}

}  // namespace filprove::engine::core
