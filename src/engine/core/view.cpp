// Status, and with it the metrics, the page and readiness, as a view of the state.
#include <algorithm>

#include "base/bytes.h"
#include "engine/core/core.h"

namespace filprove::engine::core {
namespace {

using enum JobState;

Stage stage_of(const Job& job) {
  if (job.state == kParsing) return Stage::kParsing;
  if (job.state == kAwaitingKey) return Stage::kKeyLoad;
  if (job.state < kWorking) return Stage::kQueued;
  if (job.state >= kVerifying && job.state <= kDiagnosing) return Stage::kVerifying;
  return job.is_prepared || job.purpose != Purpose::kProof ? Stage::kProving : Stage::kWitness;
}

// What outside the daemon holds the job up, if anything.
std::string hindrance(const State& state, const Job& job, Time now) {
  const TaskId look = job.state == kAwaitingKey ? state.circuits.at(*job.circuit).look : 0;
  bool has_got_going = false;
  for (const auto& [id, task] : state.tasks) {
    if (task.job != job.id && id != look) continue;
    if (!task.stuck_file.empty()) return "the disk, to read " + task.stuck_file;
    // A try that fails for lack of room is over at once.
    has_got_going |= task.worker != kOnHost && now - task.since > std::chrono::seconds(1);
  }
  if (job.short_since && !has_got_going) return job.shortage;
  if (job.state == kWorking && is_stuck(state, job)) {
    return "a card, which hangs in " + stuck_in(state, job.workers.begin()->first);
  }
  return {};
}

// Empty if a proof of the circuit could be made now.
std::string why_unable(const State& state, CircuitId id, const Circuit& circuit) {
  if (circuit.open == 0) {
    const Duration limit = state.settings.stall_timeout;
    for (const TaskId task : {circuit.look, state.scan}) {
      if (task != 0 && limit > Duration() && state.tasks.at(task).silence >= limit) {
        return "the key folder does not answer";
      }
    }
    if (!circuit.findings.listing) return "its key has not been looked at yet";
    if (!circuit.is_usable()) return circuit.findings.entry.problem;
  }
  if (!circuit.measured) return {};
  const std::vector<WorkerId> workers = workers_for(state, id);
  if (workers.empty() && circuit.measuring != 0) return {};
  if (workers.empty()) return lack_of_workers(state, id).what();
  if (std::ranges::all_of(workers, [&](WorkerId worker) { return is_stuck(state, worker); })) {
    return "every card hangs in " + stuck_in(state, workers.front());
  }
  const uint64_t bytes = circuit.measured->job_bytes(workers);
  if (bytes <= state.shares.ceilings[class_of(id.kind)]) return {};
  return concat("a job needs ", format_size(bytes),
                " of host memory, more than memory.total_budget leaves it");
}

void describe_keys(const State& state, Time now, Status& status) {
  for (const auto& [id, circuit] : state.circuits) {
    const keys::KeyEntry& entry = circuit.findings.entry;
    if (circuit.is_required) status.required.emplace_back(id, why_unable(state, id, circuit));
    if (!entry.is_present() && circuit.open == 0 && !circuit.is_required) continue;
    KeyStatus& key = status.keys.emplace_back(id, entry.state, entry.problem);
    key.file_bytes = entry.params_bytes;
    key.is_required = circuit.is_required;
    if (circuit.open == 0) continue;
    const OpenKey& open = state.keys.at(circuit.open);
    key.derived = open.is_derived;
    key.users = open.users;
    key.idle = open.users > 0 ? Clock::duration() : now - open.last_used;
  }
  for (const Derivation& derivation : state.derivations) {
    keys::DerivationStatus& shown = status.derivations.emplace_back(derivation.status);
    if (shown.state == keys::DerivationStatus::kDeriving && !status.jobs.empty() &&
        !state.is_derivation_starved) {
      shown.state = keys::DerivationStatus::kPaused;
    }
  }
}

void describe_cards(const State& state, Time now, Status& status) {
  for (const Card& card : state.cards)
    status.devices.push_back({.problem = card.problem, .has_failed = card.has_failed});
  for (WorkerId id = 0; id < state.workers.size(); ++id) {
    const Worker& worker = state.workers[id];
    if (!worker.exists && is_urgent(id)) continue;
    DeviceStatus& device = status.devices[card_of(id)];
    device.limit_bytes += worker.limit_bytes;
    LaneStatus& lane =
        device.lanes.emplace_back(worker.exists ? worker.name : state.cards[card_of(id)].name);
    if (worker.task == 0) continue;
    const Running& task = state.tasks.at(worker.task);
    const auto job = state.jobs.find(task.job);
    if (task.is_abandoned || job == state.jobs.end()) continue;
    lane.job = job->second.name;
    lane.kind = job->second.kind;
    lane.partition = task.step.partition;
    lane.busy = now - task.since;
  }
}

}  // namespace

std::string why_waiting(const State& state, const Job& job) {
  if (job.state == kWaiting) {
    return explain(state, job, *objection_to(state, job, /*is_first=*/false)).what();
  }
  const auto is_its = [&](const auto& task) {
    return task.second.job == job.id && !task.second.is_abandoned;
  };
  const bool has_idle_steps = !job.steps.empty() && job.steps_running == 0;
  if (job.state == kReading || (std::ranges::any_of(state.tasks, is_its) && !has_idle_steps)) {
    return {};
  }
  switch (job.state) {
    case kQueued:
      return "jobs ahead of it are being parsed";
    case kAwaitingKey:
      return "the key for " + job.circuit->name() + " is being opened";
    case kAwaitingTurn:
      return "jobs ahead of it hold their witnesses (pipeline.synthesis_lookahead)";
    case kAwaitingMemory:
      return "it needs " + format_size(job.bytes_needed) + " of host memory, which others hold";
    case kAwaitingDiagnosis:
      return "another job is finding out why proofs with this key fail";
    default:
      break;
  }
  if (job.short_since) return "it needs " + job.shortage;
  if (state.is_way_asked) return "another daemon needs the cards until a handover is over";
  for (const auto& [id, placement] : job.workers) {
    const Worker& worker = state.workers[id];
    if (is_stuck(state, id)) return worker.name + " hangs in " + stuck_in(state, id);
    if (worker.task != 0) {
      const auto other = state.jobs.find(state.tasks.at(worker.task).job);
      const bool is_other = other != state.jobs.end() && other->first != job.id;
      return worker.name + (is_other ? " is busy with " + other->second.name : " is moving a key");
    }
    if (placement.retry_at) return "it needs " + job.shortage;
  }
  const auto goes_first = [&](const auto& entry) {
    const Job& other = entry.second;
    return other.short_since || (job.purpose == Purpose::kDerive && other.is_callers());
  };
  if (std::ranges::any_of(state.jobs, goes_first)) return "it makes way for a more urgent job";
  const auto is_resizing = [](const auto& copy) { return copy.second.resizing != 0; };
  return std::ranges::any_of(state.copies, is_resizing) ? "another card is moving its key" : "";
}

Status describe(const State& state, Time now, std::vector<JobId>* job_ids) {
  Status status{.draining = state.intake != Intake::kAll || state.is_sealing_paused,
                .witness_slots = state.cards.size() + state.settings.lookahead,
                .failures = {state.failures.begin(), state.failures.end()},
                .counts = state.counts};
  for (const filecoin::KindNames& names : filecoin::all_kinds()) status.counts[names.kind];
  std::map<Rank, const Job*> unfinished;
  for (const auto& [id, job] : state.jobs) {
    if (job.is_callers() && job.is_unfinished()) unfinished[job.rank] = &job;
    if (job.is_callers() && job.job_class() == kSealing && job.state < kReleasing)
      ++status.sealing_left;
    if (job.state != kWaiting) continue;
    status.calls.emplace_back(job.name, job.kind, now - job.since, why_waiting(state, job));
    ++status.counts[job.kind].waiting;
  }
  for (const auto& [rank, job] : unfinished) {
    const JobStatus& shown =
        status.jobs.emplace_back(JobStatus{.id = job->name,
                                           .kind = job->kind,
                                           .circuit = job->circuit,
                                           .priority = rank.priority,
                                           .stage = stage_of(*job),
                                           .age = now - job->since,
                                           .steps_done = job->steps_done,
                                           .waiting_for = hindrance(state, *job, now),
                                           .state = state_name(job->state),
                                           .reason = why_waiting(state, *job),
                                           .lacks_card_memory = job->short_since.has_value()});
    Counts& counts = status.counts[job->kind];
    ++(shown.stage == Stage::kQueued ? counts.pending : counts.in_progress);
    if (!shown.waiting_for.empty()) ++counts.blocked;
    if (job_ids != nullptr) job_ids->push_back(job->id);
  }
  status.memory = {
      .budget_bytes = state.shares.total,
      .post_reserve_bytes = state.shares.ceilings[kUrgent] - state.shares.ceilings[kSealing],
      .key_bytes = bytes_in_copies(state)};
  for (size_t each = 0; each < kJobClasses; ++each) {
    status.admitted += state.slots[each].jobs;
    status.memory.request_bytes += state.slots[each].bytes;
    status.memory.work_bytes += state.work_bytes[each];
  }
  describe_cards(state, now, status);
  describe_keys(state, now, status);
  return status;
}

}  // namespace filprove::engine::core
