// What each worker does next: a chore that others wait for, then the best job's task, and last what
// an idle card does.
#include <algorithm>

#include "engine/core/rules.h"

namespace filprove::engine::core {

void Rules::dispatch() {
  const auto is_free = [&](WorkerId id) {
    return s_.workers[id].exists && s_.workers[id].task == 0;
  };
  for (WorkerId worker = 0; worker < s_.workers.size(); ++worker) {
    if (!is_free(worker)) continue;
    if (std::optional<Task> chore = chore_for(worker)) start(*std::move(chore));
  }
  // A derivation ranks last. Under a sealing backlog it would never finish, when it pays most. So
  // once it has waited for long, it takes turns with sealing, whose turn lasts as long as its own.
  if (!order_.empty() && order_.back()->purpose == Purpose::kDerive) {
    Job& job = *order_.back();
    if (!job.steps.empty() && has_unfinished(kSealing)) {
      s_.is_derivation_starved |= is_due(job.offered_at + settings_.derive_patience);
    }
    if (s_.is_derivation_starved && is_due(s_.next_turn_to_derive)) offer(job);
  }
  for (Job* const job : order_) offer(*job);
  for (WorkerId worker = 0; worker < s_.workers.size(); ++worker) {
    const TaskId task = s_.workers[worker].task;
    if (task != 0) {
      if (should_yield(s_.tasks.at(task))) stop(task);
    } else if (std::optional<Task> chore = idle_chore_for(worker)) {
      start(*std::move(chore));
    }
  }
}

// Gives the job's tasks to its free workers, first to those that hold most of its key.
void Rules::offer(Job& job) {
  if (job.state != JobState::kWorking && job.state != JobState::kDiagnosing) return;
  std::vector<std::tuple<bool, uint64_t, WorkerId>> free;
  for (const auto& [worker, placement] : job.workers) {
    if (s_.workers[worker].task != 0) continue;
    const groth16::Footprint held = s_.workers[worker].holdings.of(job.key);
    free.emplace_back(placement.retry_at.has_value(), ~((2 * held.device_bytes) + held.host_bytes),
                      worker);
  }
  std::ranges::sort(free);
  for (const auto& [is_short, lack, worker] : free) {
    std::optional<Task> task = task_for(job, worker);
    if (!task) continue;
    Placement& placement = job.workers.at(worker);
    const KeyId victim = std::exchange(placement.next_to_evict, 0);
    if (s_.workers[worker].holdings.keys.contains(victim)) task->evict.push_back(victim);
    for (const KeyId key : task->evict) {
      if (s_.workers[worker].holdings.keys.at(key).device_bytes == 0) continue;
      log(LogLevel::kInfo, "key evicted",
          {{"circuit", s_.keys.at(key).circuit.name()}, {"from", s_.workers[worker].name}});
    }
    if (task->kind == TaskKind::kStep) {
      task->guests = guests_of(job, worker);
      job.steps.pop_front();
    }
    if (task->kind == TaskKind::kTrial) placement.owes_trial = false;
    if (task->kind == TaskKind::kStep || task->kind == TaskKind::kTrial) ++job.steps_running;
    start(*std::move(task));
  }
}

// A worker warms the job's key before it takes a step. So one that holds the key proves while the
// others still load it.
std::optional<Task> Rules::task_for(const Job& job, WorkerId worker) {
  const auto found = job.workers.find(worker);
  if (found == job.workers.end() || !is_up(s_, worker)) return std::nullopt;
  const Placement& placement = found->second;
  if (placement.retry_at && !is_due(*placement.retry_at)) return std::nullopt;
  if (must_make_way(job, worker)) return std::nullopt;
  if (job.purpose == Purpose::kDerive &&
      has_unfinished(s_.is_derivation_starved ? kPost : kSealing)) {
    return std::nullopt;
  }
  Task task{.job = job.id, .worker = worker, .key = job.key};
  if (job.circuit) task.circuit = *job.circuit;
  if (job.state == JobState::kDiagnosing && placement.owes_trial) {
    task.kind = TaskKind::kTrial;
    task.step.partition = static_cast<int>(job.diagnosis.partition);
    task.is_derived = job.diagnosis.tries_derived;
    return task;
  }
  if (job.state != JobState::kWorking) return std::nullopt;
  if (placement.warmth == Placement::kCold) {
    task.kind = TaskKind::kWarm;
    task.evict = room_for(job, worker).evict;
    return task;
  }
  if (placement.warmth == Placement::kOnCard) {
    if (std::optional<Task> sizing = sizing_for(job, worker)) return sizing;
  }
  if (job.steps.empty()) return std::nullopt;
  task.kind = TaskKind::kStep;
  task.step = job.steps.front();
  return task;
}

// A step that streams part of the key also takes the sums over that part for the jobs of the same
// key and priority that have their witnesses. None waits for that.
std::vector<JobId> Rules::guests_of(const Job& job, WorkerId worker) const {
  std::vector<JobId> guests;
  const auto& held = s_.workers[worker].holdings.keys;
  if (!s_.workers[worker].is_gpu || !held.contains(job.key) ||
      held.at(job.key).device_bytes >= s_.keys.at(job.key).bytes) {
    return guests;
  }
  for (const Job* other : order_) {
    if (other != &job && other->purpose == Purpose::kProof && other->key == job.key &&
        other->state == JobState::kWorking && other->is_prepared &&
        other->rank.priority == job.rank.priority) {
      guests.push_back(other->id);
    }
  }
  return guests;
}

// A step runs to its end. Longer work stops at its next checkpoint, and goes on later.
bool Rules::should_yield(const Running& task) {
  if (task.is_stopped) return false;
  const Job* const job = find(task.job);
  if (task.kind == TaskKind::kTune) {
    return s_.is_way_asked || !s_.works_in_background || std::ranges::any_of(order_, [](auto* any) {
             return any->is_unfinished() && any->purpose != Purpose::kDerive;
           });
  }
  if (job == nullptr) return false;
  if (must_make_way(*job, task.worker)) return true;
  if (job->purpose == Purpose::kDerive) {
    if (has_unfinished(s_.is_derivation_starved ? kPost : kSealing)) return true;
    if (s_.is_derivation_starved) return false;
  } else if (task.kind == TaskKind::kStep) {
    return false;
  }
  for (const Job* other : order_) {
    if (other == job) break;
    if (task_for(*other, task.worker)) return true;
  }
  return chore_for(task.worker).has_value();
}

// Whether a caller has a job of this class or a higher one.
bool Rules::has_unfinished(JobClass from) const {
  return std::ranges::any_of(order_, [&](const Job* job) {
    return job->is_callers() && job->is_unfinished() && job->job_class() >= from;
  });
}

}  // namespace filprove::engine::core
