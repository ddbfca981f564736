// Why a proof failed verification: the input, the key or a card.
//
// Each of the job's workers proves the partition again, with the plain key fresh from its file. If
// none succeeds, the host examines the input and the key. Unless the input is false, the culprit is
// taken out and the job begins again.
#include <algorithm>

#include "engine/core/rules.h"

namespace filprove::engine::core {

void Rules::advance_diagnosis(Job& job) {
  Diagnosis& diagnosis = job.diagnosis;
  if (job.state == JobState::kAwaitingDiagnosis) {
    if (s_.keys.at(job.key).is_retired) return conclude(job);
    const auto is_at_it = [&](const Job* other) {
      return other->state == JobState::kDiagnosing && other->key == job.key;
    };
    // One diagnosis serves all jobs of a key, but a block cannot wait for it.
    if (!job.rank.is_urgent && std::ranges::any_of(order_, is_at_it)) return;
    enter(job, JobState::kDiagnosing);
    order_trials(job, /*derived=*/false);
  }
  // A worker that is lost or stuck has no more to tell, and a block cannot wait for a silent one.
  std::erase_if(job.workers, [&](const auto& entry) {
    return !is_up(s_, entry.first) || is_stuck(s_, entry.first) ||
           (job.rank.is_urgent && is_silent(s_, entry.first));
  });
  const auto owes_trial = [](const auto& entry) { return entry.second.owes_trial; };
  if (job.host_task != 0 || job.steps_running > 0 || std::ranges::any_of(job.workers, owes_trial)) {
    return;
  }
  const OpenKey& key = s_.keys.at(job.key);
  if (diagnosis.tries_derived) {
    if (diagnosis.wrong.empty()) return conclude(job);
    distrust_derived(
        job.key,
        "twice it gave a proof that fails verification, where the plain key gives a valid one");
  } else if (diagnosis.wrong.empty()) {
    if (key.is_derived && diagnosis.has_right) return order_trials(job, /*derived=*/true);
  } else if (!diagnosis.has_right && !diagnosis.examined) {
    // The CPU tells a faulty card from a fault of our own, if there is room for it. Otherwise a
    // sound input and a sound key must do.
    const std::optional<Measured>& measured = s_.circuits.at(key.circuit).measured;
    const bool is_gpu = s_.workers[*diagnosis.wrong.begin()].is_gpu;
    const bool asks_cpu = is_gpu && measured && shortage(measured->cpu_bytes, job.job_class()) == 0;
    const uint64_t bytes = asks_cpu ? std::max<uint64_t>(measured->cpu_bytes, 1) : 0;
    if (asks_cpu) hold(job, job.bytes_needed + measured->cpu_bytes);
    start({.kind = TaskKind::kExamine,
           .job = job.id,
           .key = job.key,
           .circuit = key.circuit,
           .step = {0, static_cast<int>(diagnosis.partition)},
           .bytes = bytes,
           .workers = {diagnosis.wrong.begin(), diagnosis.wrong.end()}});
    return;
  } else if (diagnosis.examined && !diagnosis.examined->corruption.empty()) {
    condemn(key.circuit, key.params_file, diagnosis.examined->corruption);
  } else {
    for (const WorkerId worker : diagnosis.wrong) {
      lose(card_of(worker),
           "it is faulty: from a sound input and a sound key it made a proof that fails "
           "verification");
    }
  }
  conclude(job);
}

void Rules::order_trials(Job& job, bool derived) {
  job.diagnosis.tries_derived = derived;
  for (auto& [worker, placement] : job.workers) placement.owes_trial = true;
  has_changed_ = true;
}

// Only now is the key retired, so that a false input does not cost other jobs their warm key.
void Rules::conclude(Job& job) {
  if (job.diagnosis.has_right && job.diagnosis.wrong.empty()) {
    log(LogLevel::kWarn,
        "the fault did not repeat: a device or the key's copy in memory was at fault, so the key "
        "is loaded again",
        {{"job", job.name}, {"circuit", job.circuit->name()}});
  }
  retire(job.key);
  restart(job, Error(Fault::kDevice,
                     "the proof keeps failing verification, while one partition alone succeeds: a "
                     "device or the host's memory is unreliable"));
}

}  // namespace filprove::engine::core
