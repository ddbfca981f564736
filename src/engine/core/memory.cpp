// The host's memory is approved here before anything takes it. Jobs come first, with a reserve that
// sealing cannot touch. Copies of keys get what jobs leave, and shrink when a job needs it.
#include <algorithm>

#include "base/bytes.h"
#include "engine/core/rules.h"

namespace filprove::engine::core {
namespace {

bool holds_no_work(const State& state) {
  return std::ranges::all_of(state.work_bytes, [](uint64_t held) { return held == 0; });
}

}  // namespace

void Rules::grant_memory() {
  Job* const job = first_awaiting_memory();
  if (job == nullptr) return;
  const uint64_t bytes = job->bytes_needed;
  const uint64_t ceiling = s_.shares.ceilings[job->job_class()];
  const uint64_t missing = shortage(bytes, job->job_class());
  if (missing == 0) {
    hold(*job, bytes);
    return begin_work(*job);
  }
  const bool may_get_more = !holds_no_work(s_) || shrinking_for(*job) ||
                            std::ranges::any_of(s_.tasks, [](const auto& entry) {
                              return entry.second.worker != kOnHost && !entry.second.is_abandoned;
                            });
  if (bytes <= ceiling && may_get_more) return;
  close(*job,
        Error(Fault::kResource,
              concat("this job needs ", format_size(bytes), " of host memory, and a budget of ",
                     format_size(s_.shares.total), " (memory.total_budget) leaves it ",
                     format_size(bytes > ceiling ? ceiling : bytes - missing))));
}

Job* Rules::first_awaiting_memory() const {
  Job* first = nullptr;
  for (Job* const job : order_) {
    if (job->state != JobState::kAwaitingMemory) continue;
    if (first == nullptr || job->job_class() > first->job_class()) first = job;
  }
  return first;
}

uint64_t Rules::shortage(uint64_t bytes, JobClass of) const {
  uint64_t missing = 0;
  uint64_t held = bytes_in_copies(s_) + bytes;
  for (size_t level = 0; level < kJobClasses; ++level) {
    held += s_.work_bytes[level];
    const uint64_t ceiling = s_.shares.ceilings[level];
    if (level >= of && held > ceiling) missing = std::max(missing, held - ceiling);
  }
  return missing;
}

void Rules::hold(Job& job, uint64_t bytes) {
  s_.work_bytes[job.job_class()] += bytes - std::exchange(job.bytes_held, bytes);
  if (job.state == JobState::kAwaitingMemory) {
    s_.peak_sealing_bytes = std::max(s_.peak_sealing_bytes, s_.work_bytes[kSealing]);
  }
}

CopyId Rules::copy_of(KeyId key, WorkerId worker) const {
  return {key, s_.workers[worker].is_gpu && !is_urgent(worker) ? kOnHost : worker};
}

bool Rules::can_shrink(KeyId key, WorkerId worker) const {
  const auto copy = s_.copies.find(copy_of(key, worker));
  return copy != s_.copies.end() && copy->second.bytes > 0 && copy->second.resizing == 0 &&
         !copy->second.cannot_shrink;
}

// Takes from the key that has been idle for longest. One in use gives only what is missing, and
// only to a PoSt or to a job that has nobody to wait for.
std::optional<Task> Rules::shrinking_for(const Job& job) const {
  const uint64_t missing = shortage(job.bytes_needed, job.job_class());
  const bool is_pressing = job.job_class() != kSealing || holds_no_work(s_);
  std::optional<Task> best;
  std::pair<Time, bool> best_merit;
  for (WorkerId worker = 0; missing > 0 && worker < s_.workers.size(); worker += 2) {
    if (is_stuck(s_, worker)) continue;
    for (const auto& [id, held] : s_.workers[worker].holdings.keys) {
      const OpenKey& key = s_.keys.at(id);
      const std::pair merit(key.users > 0 ? Time::max() : key.last_used,
                            s_.workers[worker].task != 0);
      if (!can_shrink(id, worker) || (key.users > 0 && !is_pressing)) continue;
      if (best && best_merit <= merit) continue;
      const uint64_t has = s_.copies.at(copy_of(id, worker)).bytes;
      best = {.kind = TaskKind::kResize, .worker = worker, .key = id, .circuit = key.circuit};
      best->bytes = key.users > 0 ? has - std::min(has, missing) : 0;
      best_merit = merit;
    }
  }
  return best;
}

// The next task in bringing the rest of the job's key into host memory.
std::optional<Task> Rules::sizing_for(const Job& job, WorkerId worker) const {
  const auto copy = s_.copies.find(copy_of(job.key, worker));
  if (copy != s_.copies.end() && copy->second.resizing != 0) return std::nullopt;
  Task task{.kind = TaskKind::kResize, .job = job.id, .worker = worker, .key = job.key};
  task.circuit = *job.circuit;
  task.bytes = copy == s_.copies.end() ? 0 : copy->second.bytes;
  const uint64_t wanted = job.workers.at(worker).host_bytes_wanted;
  // A PoSt reads its key once, and streaming it to a GPU takes less time than pinning it.
  const bool pins = !job.is_callers() || job.job_class() == kSealing || !s_.workers[worker].is_gpu;
  if (!pins || wanted <= task.bytes || first_awaiting_memory() != nullptr) return task;

  const uint64_t more = wanted - task.bytes;
  const uint64_t for_sealing =
      s_.peak_sealing_bytes - std::min(s_.peak_sealing_bytes, s_.work_bytes[kSealing]);
  const uint64_t missing = shortage(more + for_sealing, kSealing);
  for (const KeyId other : idle_keys(worker, job.key, min_idle(job, worker))) {
    if (missing == 0 || !can_shrink(other, worker)) continue;
    task.key = other;
    task.circuit = s_.keys.at(other).circuit;
    task.bytes = 0;
    return task;
  }
  task.bytes += more - std::min(more, missing);
  return task;
}

void Rules::resized(const Running& task, const TaskEnded& ended) {
  HostCopy& copy = s_.copies.at(copy_of(task.key, task.worker));
  const uint64_t before = copy.bytes;
  const auto held = ended.holdings.keys.find(task.key);
  if (const auto* kept = std::get_if<HostBytes>(&ended.report)) {
    copy.bytes = std::min(before, kept->bytes);
  } else if (held != ended.holdings.keys.end()) {
    copy.bytes = std::min(before, held->second.host_bytes);
  }
  copy.resizing = 0;
  copy.cannot_shrink = task.bytes < before && copy.bytes == before && !task.is_stopped;
  if (copy.bytes == 0 && before > 0 && s_.keys.at(task.key).users == 0) {
    log(LogLevel::kInfo, "key evicted", {{"circuit", task.circuit.name()}, {"from", "host"}});
  }
}

}  // namespace filprove::engine::core
