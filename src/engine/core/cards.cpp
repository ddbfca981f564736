// Cards: opening and losing them, which keys stay on them, and waiting for room on them.
#include <algorithm>

#include "base/bytes.h"
#include "engine/core/rules.h"

namespace filprove::engine::core {
namespace {

// Between tries on a card whose memory is taken. It grows with the time waited.
constexpr Duration kShortestRetry{50};
constexpr Duration kLongestRetry{1000};
constexpr std::chrono::minutes kTuneRetry{10};

}  // namespace

void Rules::open_card(size_t card, const CardFacts& facts) {
  Card& opened = s_.cards[card];
  const bool is_late = opened.opening != 0;
  opened = {.name = facts.name, .next_try = now_ + settings_.card_retry};
  if (facts.limit_bytes.empty()) {
    opened.problem = concat(facts.name, " is not open yet: ", facts.problem);
    return;
  }
  opened.state = CardState::kUp;
  for (size_t index = 0; index < facts.limit_bytes.size(); ++index) {
    s_.workers[(2 * card) + index] = {.exists = true,
                                      .name = facts.name + (index == 1 ? "-urgent" : ""),
                                      .is_gpu = facts.is_gpu,
                                      .limit_bytes = facts.limit_bytes[index]};
  }
  if (facts.wants_tuning && settings_.tunes_unasked) s_.workers[2 * card].tune_at = now_;
  if (!is_late) return;
  log(LogLevel::kInfo, "device ready", {{"device", facts.name}});
  for (auto& [id, circuit] : s_.circuits) {
    if (class_of(id.kind) == kUrgent) circuit.preload_again_at = now_;
  }
}

void Rules::open_late_cards() {
  for (size_t index = 0; index < s_.cards.size(); ++index) {
    Card& card = s_.cards[index];
    if (card.state == CardState::kClosed && card.opening == 0 && is_due(card.next_try)) {
      card.opening = start({.kind = TaskKind::kOpenCard, .card = index});
    }
  }
}

void Rules::lose(size_t card, const std::string& reason) {
  Card& lost = s_.cards[card];
  if (std::exchange(lost.state, CardState::kLost) == CardState::kLost) return;
  lost.problem = concat(lost.name, " was taken out: ", reason);
  log(LogLevel::kError, "device lost", {{"device", lost.name}, {"reason", reason}});
  for (const WorkerId worker : {2 * card, (2 * card) + 1}) {
    stop(s_.workers[worker].task);
    s_.workers[worker].needs_settings = false;
  }
  has_changed_ = true;
}

void Rules::on(const Reconfigured& /*reconfigured*/) {
  for (WorkerId id = 0; id < s_.workers.size(); ++id) s_.workers[id].needs_settings = is_up(s_, id);
}

// What a worker does before any job's task.
std::optional<Task> Rules::chore_for(WorkerId worker) const {
  const Worker& mine = s_.workers[worker];
  for (const auto& [id, held] : mine.holdings.keys) {
    const OpenKey& key = s_.keys.at(id);
    if (!is_up(s_, worker) || (key.is_retired && key.users == 0)) {
      return Task{.kind = TaskKind::kDrop, .worker = worker, .key = id};
    }
  }
  if (!is_up(s_, worker)) return std::nullopt;
  if (mine.needs_settings && !is_measuring())
    return Task{.kind = TaskKind::kConfigure, .worker = worker};
  if (is_making_way(worker) && !mine.has_made_way &&
      (is_block_short(worker) || !has_unfinished(kPost))) {
    return Task{.kind = TaskKind::kReleaseCard, .worker = worker};
  }
  const Job* const needy = first_awaiting_memory();
  std::optional<Task> shrinking = needy != nullptr ? shrinking_for(*needy) : std::nullopt;
  return shrinking && shrinking->worker == worker ? shrinking : std::nullopt;
}

std::optional<Task> Rules::idle_chore_for(WorkerId worker) {
  Worker& mine = s_.workers[worker];
  if (!is_up(s_, worker) || !mine.is_gpu || is_urgent(worker) || is_making_way(worker)) {
    return std::nullopt;
  }
  const uint64_t reserve = reserve_bytes(worker);
  if (mine.idle_since && settings_.idle_release > Duration() &&
      is_due(*mine.idle_since + settings_.idle_release)) {
    log(LogLevel::kInfo, "idle device memory released", {{"device", mine.name}});
    return Task{.kind = TaskKind::kReleaseCard, .worker = worker, .bytes = reserve};
  }
  // The driver's rounding is not worth another allocation.
  if (mine.holdings.used_bytes < reserve - (reserve / 256) && is_due(mine.next_reserve)) {
    mine.next_reserve = now_ + kLongestRetry;
    return Task{.kind = TaskKind::kReserve, .worker = worker, .bytes = reserve};
  }
  const bool is_quiet = std::ranges::none_of(order_, [](const Job* job) {
    return job->is_unfinished() && job->purpose != Purpose::kDerive;
  });
  if (mine.tune_at && s_.works_in_background && is_quiet && !is_measuring() &&
      is_due(std::max(*mine.tune_at, s_.last_end + settings_.tune_after))) {
    return Task{.kind = TaskKind::kTune, .worker = worker};
  }
  return std::nullopt;
}

// What a card's main worker holds is worth less than a block, or than the jobs of another daemon
// that asks for it. Only our own PoSt goes before those.
bool Rules::is_making_way(WorkerId worker) const {
  if (is_urgent(worker) || !s_.workers[worker].is_gpu) return false;
  return is_block_short(worker) || s_.is_way_asked;
}

bool Rules::must_make_way(const Job& job, WorkerId worker) const {
  return is_making_way(worker) &&
         (job.job_class() == kSealing || !job.is_callers() || is_block_short(worker));
}

bool Rules::is_block_short(WorkerId main) const {
  return std::ranges::any_of(
      order_, [&](const Job* job) { return job->short_since && job->workers.contains(main + 1); });
}

// The least in which the largest WindowPoSt with a key can be proved.
uint64_t Rules::reserve_bytes(WorkerId worker) const {
  uint64_t bytes = 0;
  if (!settings_.reserve_for_post || !s_.works_in_background) return bytes;
  for (const auto& [id, circuit] : s_.circuits) {
    if (class_of(id.kind) != kPost || (circuit.open == 0 && !circuit.is_usable())) continue;
    if (!circuit.measured || !circuit.measured->needs.contains(worker)) continue;
    const uint64_t least = circuit.measured->needs.at(worker).least.device_bytes;
    if (least <= s_.workers[worker].limit_bytes) bytes = std::max(bytes, least);
  }
  return bytes;
}

// How long another key must have been idle for the job's key to take its place. An urgent worker
// has room for one key, and it must be the one that is asked for.
Duration Rules::min_idle(const Job& job, WorkerId worker) const {
  return job.is_callers() && !is_urgent(worker) ? settings_.eviction_min_idle : Duration();
}

// The one idle for longest comes first.
std::vector<KeyId> Rules::idle_keys(WorkerId worker, KeyId except, Duration idle) const {
  std::vector<KeyId> ids;
  for (const auto& [id, held] : s_.workers[worker].holdings.keys) {
    const OpenKey& key = s_.keys.at(id);
    if (id != except && key.users == 0 && (key.is_retired || now_ - key.last_used >= idle)) {
      ids.push_back(id);
    }
  }
  std::ranges::stable_sort(ids, {}, [&](KeyId id) { return s_.keys.at(id).last_used; });
  return ids;
}

// The keys that must leave for the whole of the job's key to fit, as far as they may.
Rules::Room Rules::room_for(const Job& job, WorkerId worker) const {
  const Worker& mine = s_.workers[worker];
  const std::optional<Measured>& measured = s_.circuits.at(*job.circuit).measured;
  if (!mine.is_gpu || !measured || !measured->needs.contains(worker)) return {};
  uint64_t wanted = measured->needs.at(worker).ideal.device_bytes;
  for (const auto& [id, held] : mine.holdings.keys) wanted += id != job.key ? held.device_bytes : 0;
  std::vector<KeyId> victims;
  for (const KeyId id : idle_keys(worker, job.key, min_idle(job, worker))) {
    if (wanted <= mine.limit_bytes) break;
    wanted -= mine.holdings.keys.at(id).device_bytes;
    victims.push_back(id);
  }
  return {std::move(victims), wanted <= mine.limit_bytes};
}

// For a key that is not on the card yet this is a forecast. If it is wrong, the job is only slower.
bool Rules::holds_whole_key(const Job& job, WorkerId worker) const {
  const uint64_t held = s_.workers[worker].holdings.of(job.key).device_bytes;
  return held > 0 ? held >= s_.keys.at(job.key).bytes : room_for(job, worker).is_enough;
}

void Rules::worker_task_ended(const Running& task, const TaskEnded& ended) {
  Worker& worker = s_.workers[task.worker];
  worker.task = 0;
  worker.holdings = ended.holdings;
  if (ended.error && ended.error->fault() == Fault::kDevice) {
    s_.cards[card_of(task.worker)].has_failed |= is_up(s_, task.worker);
    lose(card_of(task.worker), ended.error->what());
  }
  if (task.kind == TaskKind::kResize) resized(task, ended);
  std::erase_if(s_.copies, [&](const auto& entry) {
    for (WorkerId id = 0; id < s_.workers.size(); ++id) {
      const KeyId key = entry.first.first;
      if (s_.workers[id].holdings.keys.contains(key) && copy_of(key, id) == entry.first)
        return false;
    }
    // A worker that is warming the key has not yet told that it shares the copy.
    return std::ranges::none_of(
        s_.tasks, [&](const auto& other) { return other.second.key == entry.first.first; });
  });

  worker.has_made_way = task.kind == TaskKind::kReleaseCard && task.bytes == 0;
  if (task.kind == TaskKind::kReleaseCard) worker.idle_since.reset();
  if (task.job != 0 || task.kind == TaskKind::kTune) worker.idle_since = now_;
  if (task.kind == TaskKind::kTune && !task.is_stopped) {
    worker.tune_at.reset();
    if (ended.error) {
      worker.tune_at = now_ + kTuneRetry;
      log(LogLevel::kWarn, "a card could not be tuned, and keeps its defaults for now",
          {{"device", worker.name}, {"reason", ended.error->what()}});
    }
  }
  if (task.kind == TaskKind::kConfigure) worker.needs_settings = false;
  if (task.kind == TaskKind::kConfigure || (task.kind == TaskKind::kTune && !ended.error)) {
    for (auto& [id, circuit] : s_.circuits) circuit.outdated.insert(task.worker);
  }

  Job* const job = task.is_abandoned ? nullptr : find(task.job);
  if (job == nullptr) return;
  if (task.kind == TaskKind::kStep || task.kind == TaskKind::kTrial) {
    step_ended(*job, task, ended);
  } else if (job->state == JobState::kWorking && job->workers.contains(task.worker) &&
             !(ended.error && task.is_stopped)) {
    warming_ended(*job, task, ended);
  }
}

void Rules::warming_ended(Job& job, const Running& task, const TaskEnded& ended) {
  Placement& placement = job.workers.at(task.worker);
  if (task.key != job.key || !is_up(s_, task.worker)) return;
  if (!ended.error) {
    if (task.kind == TaskKind::kWarm) {
      placement.host_bytes_wanted = std::get<HostBytes>(ended.report).bytes;
      placement.evicted.clear();
    }
    const bool needs_copy =
        placement.host_bytes_wanted > 0 || s_.copies.contains(copy_of(job.key, task.worker));
    placement.warmth =
        task.kind == TaskKind::kWarm && needs_copy ? Placement::kOnCard : Placement::kWarm;
    if (!job.is_callers() && placement.warmth == Placement::kWarm) ++job.steps_done;
    return;
  }
  const Error& error = *ended.error;
  const bool is_full = error.fault() == Fault::kResource;
  if (is_full && make_room(job, task.worker, /*at_any_cost=*/false)) return;
  if (error.fault() == Fault::kKey || error.fault() == Fault::kCancelled) {
    return fail_or_restart(job, error);
  }
  // A key that is not in memory streams from its file. A full card also stops the steps, which
  // tell.
  placement.warmth = Placement::kWarm;
  placement.evicted.clear();
  job.warming_error = error;
  if (is_full) return;
  if (!job.is_callers()) return close(job, error);
  log(LogLevel::kWarn, "a key could not be brought into memory",
      {{"circuit", job.circuit->name()},
       {"device", s_.workers[task.worker].name},
       {"reason", error.what()}});
}

void Rules::step_ended(Job& job, const Running& task, const TaskEnded& ended) {
  --job.steps_running;
  if (job.state != JobState::kWorking && job.state != JobState::kDiagnosing) {
    if (!ended.error && job.purpose != Purpose::kProof) {
      actions_.emplace_back(PieceDone{job.id, task.step.index});
    }
    return;
  }
  const bool has_worker = is_up(s_, task.worker) && job.workers.contains(task.worker);
  if (ended.error) {
    take_back(job, task);
    if (task.is_stopped || !has_worker) return;
    if (ended.error->fault() != Fault::kResource || !s_.workers[task.worker].is_gpu) {
      return fail_or_restart(job, *ended.error);
    }
    if (!make_room(job, task.worker, job.is_callers()))
      wait_for_room(job, task.worker, *ended.error);
    return;
  }
  if (has_worker) {
    Placement& placement = job.workers.at(task.worker);
    // The key gave up its place in vain while the card was full.
    if (placement.retry_at && job.key != 0) placement.warmth = Placement::kCold;
    placement.retry_at.reset();
    placement.evicted.clear();
  }
  job.short_since.reset();
  if (task.kind == TaskKind::kTrial) {
    const bool is_right = !std::get<Verified>(ended.report).invalid_partition;
    job.diagnosis.has_right |= is_right;
    if (!is_right) job.diagnosis.wrong.insert(task.worker);
    return;
  }
  ++job.steps_done;
  if (job.purpose == Purpose::kDerive) {
    s_.next_turn_to_derive = now_ + (now_ - task.since);
    if (s_.slots[kSealing].jobs == 0) s_.is_derivation_starved = false;
  }
  if (job.purpose != Purpose::kProof) actions_.emplace_back(PieceDone{job.id, task.step.index});
}

// The task is to run again.
void Rules::take_back(Job& job, const Task& task) {
  if (job.state == JobState::kWorking) job.steps.push_front(task.step);
  if (job.state == JobState::kDiagnosing && job.workers.contains(task.worker)) {
    job.workers.at(task.worker).owes_trial = true;
  }
}

// Chooses one more key to leave the card before the job's next try: first the idle ones, then its
// own, and at any cost also those that only worse jobs use.
bool Rules::make_room(Job& job, WorkerId worker, bool at_any_cost) {
  std::vector<KeyId> victims = idle_keys(worker, job.key, {});
  const auto& held = s_.workers[worker].holdings.keys;
  if (held.contains(job.key)) victims.push_back(job.key);
  for (const auto& [id, footprint] : held) {
    const bool serves_better = std::ranges::any_of(s_.jobs, [&](const auto& other) {
      return other.second.key == id && other.second.is_callers() && other.second.rank < job.rank;
    });
    if (at_any_cost && !serves_better) victims.push_back(id);
  }
  Placement& placement = job.workers.at(worker);
  for (const KeyId victim : victims) {
    if (!placement.evicted.insert(victim).second) continue;
    placement.next_to_evict = victim;
    return true;
  }
  return false;
}

void Rules::wait_for_room(Job& job, WorkerId worker, const Error& error) {
  const bool is_taken = error.cause() == Cause::kCardTaken;
  const bool is_ours = error.cause() == Cause::kCardFull &&
                       std::ranges::any_of(s_.workers[worker].holdings.keys, [&](const auto& held) {
                         return held.first != job.key && held.second.device_bytes > 0;
                       });
  if (!job.is_callers() || (!is_taken && !is_ours)) return close(job, error);

  Placement& placement = job.workers.at(worker);
  const bool is_new = !placement.retry_at;
  const Clock::duration waited = now_ - job.short_since.value_or(now_);
  placement.retry_at =
      now_ + std::clamp<Clock::duration>(waited / 4, kShortestRetry, kLongestRetry);
  placement.evicted.clear();
  job.shortage = concat(
      "memory on ", s_.workers[worker].name,
      is_taken ? ", which another program holds: " : ", which better jobs hold: ", error.what());
  const bool has_other = std::ranges::any_of(job.workers, [&](const auto& other) {
    return !other.second.retry_at && !is_silent(s_, other.first) && job.state == JobState::kWorking;
  });
  if (has_other ? is_new : !job.short_since) {
    log(LogLevel::kWarn, has_other ? "job moves to another card" : "job waits",
        {{"job", job.name}, {"for", job.shortage}});
  }
  if (has_other) return;
  if (job.state == JobState::kDiagnosing && job.workers.size() > 1) {
    job.workers.erase(worker);  // the others must do
    return;
  }
  if (!job.short_since) job.short_since = now_;
  if (waited < settings_.max_wait) return;
  close(job, settings_.max_wait == Duration()
                 ? error
                 : Error(Fault::kResource, error.cause(),
                         concat("the job waited ", format_duration(settings_.max_wait),
                                " (queue.max_wait) for ", job.shortage)));
}

}  // namespace filprove::engine::core
