// What a daemon does unasked: it reports, preloads, checks and derives keys.
#include <algorithm>

#include "engine/core/rules.h"
#include "keys/deriver.h"

namespace filprove::engine::core {
namespace {

using keys::DerivationStatus;

constexpr std::chrono::seconds kPreloadRetry{10};
constexpr std::chrono::minutes kCheckRetry{10};

}  // namespace

void Rules::begin_own(JobId id, Purpose purpose, CircuitId circuit) {
  const bool is_preload = purpose == Purpose::kPreload;
  Job& job = s_.jobs[id] = {.id = id,
                            .purpose = purpose,
                            .name = (is_preload ? "preload " : "derive ") + circuit.name(),
                            .kind = circuit.kind,
                            .state = JobState::kReading,
                            .since = now_,
                            .circuit = circuit};
  accept(job, is_preload ? Priority::kNormal : Priority::kDefault);
  is_preload ? await_key(job) : begin_work(job);
  if (s_.is_shut_down) on(ShutDown());
}

void Rules::work_in_background() {
  if (!s_.has_surveyed) return;
  derive_keys();
  check_keys();
  if (!settings_.watch_keys) return;
  std::vector<CircuitId> usable;
  for (const auto& [id, circuit] : s_.circuits) {
    if (circuit.is_usable()) usable.push_back(id);
  }
  if (usable != s_.reported_keys) report_keys(usable);
  preload_keys(usable);
}

void Rules::report_keys(const std::vector<CircuitId>& usable) {
  // Keys that come or go together get one line.
  if (std::ranges::any_of(s_.circuits, [](const auto& each) { return each.second.look != 0; })) {
    return;
  }
  const LogField folder("folder", settings_.keys.path.string());
  std::string names;
  for (const CircuitId id : usable) names += (names.empty() ? "" : " ") + id.name();
  const auto is_open = [](const auto& each) { return each.second.open != 0; };
  if (!usable.empty()) {
    log(LogLevel::kInfo, "keys found", {folder, {"circuits", names}});
  } else if (std::ranges::any_of(s_.circuits, is_open)) {
    log(LogLevel::kWarn, "no keys found; only those that are open can prove", {folder});
  } else {
    log(LogLevel::kWarn, "no keys found; jobs fail until they arrive", {folder});
  }
  for (const CircuitId id : settings_.preload) {
    if (s_.reported_keys || std::ranges::count(usable, id) > 0) continue;
    log(LogLevel::kWarn, "a key of srs.preload is missing; it is loaded when it arrives",
        {{"circuit", id.name()}});
  }
  s_.reported_keys = usable;
}

// Each version of a key's files is loaded once, unless the cards had no room for it.
void Rules::preload_keys(const std::vector<CircuitId>& usable) {
  std::vector<CircuitId> wanted = settings_.preload;
  if (const std::optional<CircuitId> urgent = urgent_key(usable)) {
    wanted.insert(wanted.begin(), *urgent);
  }
  for (const CircuitId id : wanted) {
    if (std::ranges::count(usable, id) == 0) continue;
    Circuit& circuit = s_.circuits.at(id);
    if (circuit.preload != 0) continue;
    if (circuit.preloaded_version != circuit.version) {
      circuit.preload_again_at.reset();
    } else if (!circuit.preload_again_at || !is_due(*circuit.preload_again_at)) {
      continue;
    }
    circuit.preloaded_version = circuit.version;
    circuit.preload = ++s_.last_own_job;
    begin_own(circuit.preload, Purpose::kPreload, id);
  }
}

// A file can have its full length and a hole. So each required key is read once, one at a time and
// those of PoSt first, before a deadline depends on it.
void Rules::check_keys() {
  if (!settings_.checks_keys || !s_.works_in_background) return;
  // A WindowPoSt that reads ahead needs the disk and the page cache more.
  if (std::ranges::any_of(s_.tasks, [](const auto& task) { return task.second.reads_ahead; })) {
    return stop(s_.checking);
  }
  for (auto each = s_.circuits.rbegin(); s_.checking == 0 && each != s_.circuits.rend(); ++each) {
    const auto& [id, circuit] = *each;
    if (!circuit.is_required || !circuit.is_usable() || circuit.answered < circuit.asked) continue;
    const auto checked = s_.history.checked.find(id);
    const bool is_checked = checked != s_.history.checked.end() &&
                            checked->second == circuit.findings.listing->params.id;
    if (!is_checked && is_due(circuit.next_check)) {
      s_.checking = start({.kind = TaskKind::kCheckKey, .circuit = id});
    }
  }
  // A derived key is used at once, and its checksum is left for a moment without jobs.
  for (auto& [id, key] : s_.keys) {
    if (s_.checking != 0 || !key.is_derived || key.is_retired || has_unfinished(kSealing)) continue;
    if (!key.is_checked) {
      s_.checking = start({.kind = TaskKind::kCheckKey, .key = id, .circuit = key.circuit});
    }
  }
}

void Rules::checked(const Running& task, const TaskEnded& ended) {
  s_.checking = 0;
  if (task.key != 0) {
    s_.keys.at(task.key).is_checked = !(ended.error && task.is_stopped);
    if (ended.error && ended.error->fault() == Fault::kKey) blame(task.key, *ended.error);
    return;
  }
  Circuit& circuit = s_.circuits.at(task.circuit);
  if (ended.error) {
    circuit.next_check = now_ + kCheckRetry;
    if (task.is_stopped) return;
    return log(LogLevel::kWarn, "a key could not be read to its end",
               {{"circuit", task.circuit.name()}, {"reason", ended.error->what()}});
  }
  const auto& [file, corruption] = std::get<Checked>(ended.report);
  ++circuit.asked;  // it may have read a newer file than the one that was listed
  if (!corruption.empty()) return condemn(task.circuit, file, corruption);
  s_.history.checked[task.circuit] = file;
}

// Gives each circuit an intact derived key, one after another, and again whenever its files change.
void Rules::derive_keys() {
  if (!s_.works_in_background) return;
  for (Derivation& derivation : s_.derivations) {
    if (derivation.job != 0) continue;
    const CircuitId id = derivation.status.circuit;
    const Circuit& circuit = s_.circuits.at(id);
    if (!circuit.is_usable()) {
      derivation = {.status = {.circuit = id, .problem = circuit.findings.entry.problem}};
      continue;
    }
    const bool has_changed =
        derivation.version != circuit.version && derivation.done_with != circuit.findings.listing;
    const auto is_busy = [](const Derivation& any) { return any.job != 0; };
    if (std::ranges::any_of(s_.derivations, is_busy) ||
        (!has_changed && !(derivation.retry_at && is_due(*derivation.retry_at)))) {
      continue;
    }
    derivation.version = circuit.version;
    derivation.retry_at.reset();
    derivation.job = ++s_.last_own_job;
    begin_own(derivation.job, Purpose::kDerive, id);
  }
}

// A host that has sealed with a plain key, or proved a short WindowPoSt, will do so again.
void Rules::consider_deriving(const Job& job) {
  if (!settings_.derives_unasked || !settings_.use_derived_keys || job.error || job.key == 0)
    return;
  const OpenKey& key = s_.keys.at(job.key);
  const auto is_its = [&](const Derivation& any) { return any.status.circuit == key.circuit; };
  if (s_.workers[0].is_gpu && !key.is_derived && keys::deriving_pays(key.circuit, job.is_short) &&
      std::ranges::none_of(s_.derivations, is_its)) {
    s_.derivations.push_back({.status = {key.circuit}});
  }
}

void Rules::on(const Progressed& progressed) {
  for (Derivation& derivation : s_.derivations) {
    if (derivation.job != progressed.job) continue;
    derivation.status = {derivation.status.circuit, DerivationStatus::kDeriving,
                         progressed.percent};
  }
}

void Rules::on(const BackgroundStopped& /*stopped*/) {
  s_.works_in_background = false;
  stop(s_.checking);
  for (const Derivation& derivation : s_.derivations) {
    if (Job* const job = find(derivation.job)) {
      close(*job, Error(Fault::kCancelled, Cause::kStopping, "deriving has stopped"));
    }
  }
}

void Rules::own_job_ended(const Job& job) {
  const std::optional<Error>& error = job.error;
  const bool has_failed = error && error->fault() != Fault::kCancelled;
  const auto warn = [&](const char* message) {
    log(LogLevel::kWarn, message, {{"circuit", job.circuit->name()}, {"reason", error->what()}});
  };
  if (Circuit& circuit = s_.circuits.at(*job.circuit); circuit.preload == job.id) {
    circuit.preload = 0;
    const bool is_full = error && error->fault() == Fault::kResource;
    if (has_failed && !(is_full && circuit.preload_again_at)) warn("a key could not be preloaded");
    if (is_full) {
      circuit.preload_again_at = now_ + kPreloadRetry;
    } else if (circuit.preload_again_at <= job.since) {
      circuit.preload_again_at.reset();
    }
  }
  for (Derivation& derivation : s_.derivations) {
    if (derivation.job != job.id) continue;
    derivation.job = 0;
    s_.is_derivation_starved = false;
    DerivationStatus& status = derivation.status;
    if (!error) status = {status.circuit, DerivationStatus::kDone, 100};
    if (!has_failed) continue;
    // A corrupt key stays corrupt until its file changes.
    if (error->fault() != Fault::kKey || error->cause() == Cause::kSystemCall) {
      derivation.retry_at = now_ + settings_.derive_retry;
    }
    if (status.problem != error->what()) warn("a key could not be derived");
    status.state = DerivationStatus::kFailed;
    status.problem = error->what();
  }
}

}  // namespace filprove::engine::core
