// Key files, the keys that are open, and the verdicts on them.
//
// Only tasks of their own touch the key folder, one for each circuit at a time. So a folder that
// hangs holds up only the jobs whose key is not open yet.
#include <algorithm>
#include <ranges>

#include "engine/core/rules.h"
#include "keys/deriver.h"

namespace filprove::engine::core {

void Rules::tend_keys() {
  if (s_.scan == 0 && s_.next_scan && is_due(*s_.next_scan)) {
    s_.scan = start({.kind = TaskKind::kScan});
  }
  bool is_looking = false;
  for (auto& [id, circuit] : s_.circuits) {
    const auto is_wanted = [&] {
      return std::ranges::any_of(order_, [&](const Job* job) {
        return job->state == JobState::kAwaitingKey && job->circuit == id;
      });
    };
    if (circuit.look == 0 && circuit.answered < circuit.asked) {
      circuit.answering = circuit.asked;
      circuit.looking_since = now_;
      circuit.look = start({.kind = TaskKind::kLook, .key = circuit.open, .circuit = id},
                           keys::LoadOrder{id, circuit.findings, circuit.verdicts,
                                           settings_.use_derived_keys, is_wanted()});
    }
    const bool can_prove = circuit.is_usable() || circuit.open != 0;
    if (can_prove && circuit.measuring == 0 && !circuit.measure_error) {
      std::vector<WorkerId> workers = unmeasured(circuit);
      std::erase_if(workers, [&](WorkerId which) {
        const Worker& worker = s_.workers[which];
        return worker.needs_settings ||
               (worker.task != 0 && s_.tasks.at(worker.task).kind == TaskKind::kTune);
      });
      if (!workers.empty()) {
        circuit.measuring = start({.kind = TaskKind::kMeasure, .circuit = id, .workers = workers});
      }
    }
    is_looking |= circuit.look != 0 || circuit.measuring != 0;
  }
  if (s_.scan == 0 && !is_looking) s_.has_surveyed = true;

  std::erase_if(s_.keys, [&](const auto& entry) {
    const auto holds = [&](const Worker& worker) {
      return worker.holdings.keys.contains(entry.first);
    };
    const auto uses = [&](const auto& task) { return task.second.key == entry.first; };
    if (!entry.second.is_retired || entry.second.users > 0 ||
        std::ranges::any_of(s_.workers, holds) || std::ranges::any_of(s_.tasks, uses)) {
      return false;
    }
    start({.kind = TaskKind::kCloseKey, .key = entry.first});
    return true;
  });
}

void Rules::scanned(const Scanned& scan) {
  s_.scan = 0;
  s_.next_scan = now_ + settings_.key_scan_interval;
  for (const auto& [id, listing] : scan.listings) {
    if (listing.params.is_missing() && listing.download.empty() && !s_.circuits.contains(id)) {
      continue;
    }
    Circuit& circuit = s_.circuits[id];
    const bool may_have_healed = circuit.findings.entry.state == keys::KeyState::kUnreadable;
    if (circuit.look == 0 && (listing != circuit.findings.listing || may_have_healed)) {
      ++circuit.asked;
    }
  }
}

void Rules::looked(const Running& task, const TaskEnded& ended) {
  Circuit& circuit = s_.circuits.at(task.circuit);
  circuit.look = 0;
  Looked found = ended.error ? Looked{circuit.findings} : std::get<Looked>(ended.report);
  if (ended.error) found.findings.failure = ended.error;
  if (found.opened) s_.keys[task.id] = {*found.opened, task.circuit, false, 0, now_};
  if (circuit.answering == 0) {
    if (found.opened) retire(task.id);
    return;
  }
  const keys::KeyEntry& entry = found.findings.entry;
  const std::string name = task.circuit.name();
  if (found.findings.failure && entry.state != circuit.findings.entry.state) {
    log(LogLevel::kWarn,
        circuit.open != 0
            ? "a key's file cannot be used any more; proofs go on with the key that is open"
            : "a key cannot be used",
        {{"circuit", name}, {"state", state_name(entry.state)}, {"reason", entry.problem}});
  }
  if (found.opened) {
    if (circuit.open != 0) retire(circuit.open);
    circuit.open = task.id;
    log(LogLevel::kInfo, "key opened", {{"circuit", name}, {"derived", found.opened->is_derived}});
    const bool will_derive =
        settings_.derives_unasked || std::ranges::count(settings_.derive, task.circuit) > 0;
    if (settings_.use_derived_keys && !entry.has_derived && !will_derive && s_.workers[0].is_gpu &&
        keys::deriving_pays(task.circuit, /*is_short=*/false) &&
        !std::exchange(circuit.told_of_no_derived, true)) {
      log(LogLevel::kWarn, "there is no derived key, so proofs take the slower plain key; add \"" +
                               name + "\" to srs.derive, and the daemon makes one between jobs");
    }
  }
  if (circuit.findings.listing != found.findings.listing) ++circuit.version;
  circuit.findings = std::move(found.findings);
  circuit.answered = circuit.answering;
  if (circuit.is_usable()) {
    s_.history.served.insert(task.circuit);
    if (!settings_.require) circuit.is_required = true;
  }
}

std::vector<WorkerId> Rules::unmeasured(const Circuit& circuit) const {
  std::vector<WorkerId> workers;
  for (WorkerId id = 0; id < s_.workers.size(); ++id) {
    const bool is_known = circuit.measured && circuit.measured->needs.contains(id);
    if (is_up(s_, id) && (!is_known || circuit.outdated.contains(id))) workers.push_back(id);
  }
  return workers;
}

// A back end is not asked what it needs while its settings change.
bool Rules::is_measuring() const {
  return std::ranges::any_of(s_.circuits,
                             [](const auto& each) { return each.second.measuring != 0; });
}

void Rules::measured(const Running& task, const TaskEnded& ended) {
  Circuit& circuit = s_.circuits.at(task.circuit);
  circuit.measuring = 0;
  circuit.measure_error = ended.error;
  if (ended.error) return;
  Measured now = std::get<Measured>(ended.report);
  if (circuit.measured) now.needs.merge(circuit.measured->needs);
  circuit.measured = std::move(now);
  for (const WorkerId worker : task.workers) circuit.outdated.erase(worker);
}

void Rules::await_key(Job& job) {
  drop_key(job);
  job.workers.clear();
  enter(job, JobState::kAwaitingKey);
  Circuit& circuit = s_.circuits[*job.circuit];
  circuit.measure_error.reset();
  job.look = ++circuit.asked;
}

void Rules::take_key(Job& job) {
  Circuit& circuit = s_.circuits.at(*job.circuit);
  const bool is_answered = circuit.answered >= job.look;
  if (circuit.open == 0) {
    if (!is_answered) return;
    if (!circuit.findings.failure) {
      job.look = ++circuit.asked;  // the key was retired before the job got to it
      return;
    }
    // A miner sends its PoSt to the host that serves its sectors, so that host must have the key.
    for (const CircuitId served : s_.history.served) {
      circuit.is_required |= !settings_.require && job.is_callers() &&
                             job.job_class() != kSealing &&
                             served.sector_bytes == job.circuit->sector_bytes;
    }
    return close(job, circuit.findings.failure);
  }
  // A preload waits for newer files however long they take to open. A job does not.
  const bool is_impatient = job.is_callers() && circuit.look != 0;
  if (!is_answered && !(is_impatient && is_due(circuit.looking_since + settings_.key_patience))) {
    return;
  }
  if (circuit.measure_error) return close(job, circuit.measure_error);
  if (!unmeasured(circuit).empty() && (!job.is_callers() || workers_for(s_, job.circuit).empty())) {
    return;
  }

  job.key = circuit.open;
  ++s_.keys.at(job.key).users;
  if (!place(job)) return;
  if (!job.is_callers() || job.bytes_held > 0) return begin_work(job);
  job.bytes_needed = circuit.measured->job_bytes(std::views::keys(job.workers));
  enter(job, JobState::kAwaitingTurn);
}

void Rules::drop_key(Job& job) {
  if (job.key == 0) return;
  OpenKey& key = s_.keys.at(std::exchange(job.key, 0));
  --key.users;
  key.last_used = now_;
}

void Rules::retire(KeyId key) {
  s_.keys.at(key).is_retired = true;
  Circuit& circuit = s_.circuits.at(s_.keys.at(key).circuit);
  if (circuit.open == key) circuit.open = 0;
  has_changed_ = true;
}

void Rules::on(const EvictAsked& asked) {
  const auto circuit = s_.circuits.find(asked.circuit);
  if (circuit == s_.circuits.end() || circuit->second.open == 0) return;
  const bool is_in_use = std::ranges::any_of(s_.jobs, [&](const auto& entry) {
    return entry.second.is_unfinished() && entry.second.circuit == asked.circuit &&
           entry.second.purpose != Purpose::kDerive;
  });
  if (!is_in_use) retire(circuit->second.open);
}

void Rules::on(const DerivedKeysAllowed& allowed) {
  if (std::exchange(s_.settings.use_derived_keys, allowed.is_allowed) == allowed.is_allowed) return;
  for (auto& [id, circuit] : s_.circuits) {
    circuit.answering = 0;
    if (circuit.open == 0) continue;
    if (s_.keys.at(circuit.open).is_derived || circuit.findings.entry.has_derived) {
      retire(circuit.open);
    }
  }
}

// A verdict lasts until the file that it is about is replaced.

void Rules::condemn(CircuitId circuit, keys::FileId file, const std::string& reason) {
  Circuit& judged = s_.circuits.at(circuit);
  judged.verdicts.condemned = file;
  judged.verdicts.reason = reason;
  enforce_verdicts(judged);
}

void Rules::distrust_derived(KeyId key, const std::string& reason) {
  const OpenKey& open = s_.keys.at(key);
  log(LogLevel::kWarn, "proofs take the slower plain key until the derived key is made again",
      {{"circuit", open.circuit.name()}, {"reason", reason}});
  Circuit& judged = s_.circuits.at(open.circuit);
  judged.verdicts.distrusted = open.derived_file;
  enforce_verdicts(judged);
}

void Rules::enforce_verdicts(Circuit& circuit) {
  circuit.answering = 0;
  ++circuit.asked;
  if (circuit.open == 0) return;
  const OpenKey& open = s_.keys.at(circuit.open);
  if (open.params_file == circuit.verdicts.condemned ||
      (open.is_derived && open.derived_file == circuit.verdicts.distrusted)) {
    retire(circuit.open);
  }
}

// For an error from reading the key's points. One of the disk says nothing against a file, which is
// just opened again.
void Rules::blame(KeyId key, const Error& error) {
  const OpenKey& open = s_.keys.at(key);
  if (error.cause() != Cause::kSystemCall) {
    if (open.is_derived && error.file() == open.derived_path) distrust_derived(key, error.what());
    if (error.file() == open.params_path) condemn(open.circuit, open.params_file, error.what());
  }
  retire(key);
}

}  // namespace filprove::engine::core
