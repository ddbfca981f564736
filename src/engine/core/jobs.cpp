// A job's way from its request to its end.
#include <algorithm>

#include "base/bytes.h"
#include "engine/core/rules.h"

namespace filprove::engine::core {
namespace {

using enum JobState;

constexpr size_t kParsersPerClass = 2;
// A fault can cost the derived key, then the plain key's file, and leave a replacement to try.
constexpr int kMaxAttempts = 4;

// Only the first few jobs of each of these may hold their memory. A job waits only for those that
// rank before it.
enum Line : uint8_t { kProofs, kBlocks, kPieceJobs, kLines };

Line line_of(const Job& job) {
  if (job.purpose != Purpose::kProof) return kPieceJobs;
  return job.rank.is_urgent ? kBlocks : kProofs;
}

}  // namespace

void Rules::accept(Job& job, Priority priority) {
  job.rank = {priority, ++s_.arrivals, job.is_callers() && job.job_class() == kUrgent};
  const size_t ahead = std::ranges::count_if(s_.jobs, [&](const auto& entry) {
    const Job& other = entry.second;
    return other.is_callers() && other.is_unfinished() && other.rank < job.rank;
  });
  actions_.emplace_back(Accept{job.id, job.purpose, job.name, job.kind, job.rank, ahead});
}

void Rules::on(const Cancelled& cancelled) {
  if (Job* const job = find(cancelled.job)) close(*job, cancelled.error);
}

void Rules::on(const AllCancelled& cancelled) {
  for (auto& [id, job] : s_.jobs) {
    if (job.is_callers() && job.job_class() <= cancelled.up_to) close(job, cancelled.error);
  }
}

void Rules::on(const Offered& offered) {
  Job* const job = find(s_.tasks.at(offered.task).job);
  if (job == nullptr || job->state != kWorking || job->host_task != offered.task) return;
  if (job->steps.empty()) job->offered_at = now_;
  job->steps.insert(job->steps.end(), offered.steps.begin(), offered.steps.end());
}

void Rules::advance_jobs() {
  std::array<size_t, kJobClasses> parsers{};
  std::array<size_t, kLines> ahead{};
  for (Job* const each : order_) {
    Job& job = *each;
    const bool has_stale_key = job.key != 0 && s_.keys.at(job.key).is_retired;
    const bool has_no_tasks = job.host_task == 0 && job.steps_running == 0;
    switch (job.state) {
      case kQueued:
        if (parsers[job.job_class()] >= kParsersPerClass) break;
        enter(job, kParsing);
        start({.kind = TaskKind::kParse, .job = job.id});
        break;
      case kAwaitingKey:
        take_key(job);
        break;
      case kAwaitingTurn:
      case kAwaitingMemory: {
        const size_t beyond = line_of(job) == kProofs ? settings_.lookahead : 1;
        if (has_stale_key) {
          await_key(job);
        } else if (job.state == kAwaitingTurn && ahead[line_of(job)] < s_.cards.size() + beyond) {
          enter(job, kAwaitingMemory);
        }
        break;
      }
      case kWorking:
        advance_working(job);
        break;
      case kAwaitingDiagnosis:
      case kDiagnosing:
        advance_diagnosis(job);
        break;
      case kRestarting:
        if (has_no_tasks) await_key(job);
        break;
      case kStopping:
        if (job.steps_running == 0) stop(job.host_task);
        if (has_no_tasks) end(job);
        break;
      default:
        break;
    }
    if (job.state == kQueued || job.state == kParsing) ++parsers[job.job_class()];
    // Opening a key can take long, and jobs whose keys are open go ahead meanwhile.
    const bool lets_others_by =
        job.state == kAwaitingKey && job.bytes_held == 0 && s_.circuits[*job.circuit].open == 0;
    if (job.is_callers() && !lets_others_by) ++ahead[line_of(job)];
  }
}

// Forgets the workers that are lost, and takes on those that have come since, if there is memory
// for their buffers or no other worker. Ends the job, and returns false, if it has none.
bool Rules::place(Job& job) {
  std::erase_if(job.workers, [&](const auto& entry) { return !is_up(s_, entry.first); });
  const bool has_none = job.workers.empty() || is_stuck(s_, job);
  const std::optional<CircuitId> circuit = job.key != 0 ? job.circuit : std::nullopt;
  for (const WorkerId worker : workers_for(s_, circuit)) {
    if (job.workers.contains(worker)) continue;
    if (!has_none && circuit && job.bytes_held > 0) {
      const uint64_t more = s_.circuits.at(*circuit).measured->needs.at(worker).least.host_bytes;
      if (shortage(more, job.job_class()) > 0) continue;
      hold(job, job.bytes_needed += more);
    }
    job.workers[worker].warmth = circuit ? Placement::kCold : Placement::kWarm;
  }
  if (job.workers.empty()) {
    close(job, lack_of_workers(s_, circuit));
  } else if (is_stuck(s_, job) && is_due(job.since + settings_.max_wait)) {
    close(job, Error(Fault::kMachine, Cause::kSystemCall,
                     "every card hangs in " + stuck_in(s_, job.workers.begin()->first)));
  }
  return job.state != kStopping;
}

void Rules::begin_work(Job& job) {
  enter(job, kWorking);
  job.steps_done = 0;
  job.is_prepared = job.purpose == Purpose::kPreload;
  if (!place(job) || job.is_prepared) return;
  Task task{.kind = TaskKind::kPrepare, .job = job.id, .key = job.key};
  if (job.circuit) task.circuit = *job.circuit;
  task.reads_ahead = should_read_ahead(job);
  for (auto& [worker, placement] : job.workers) {
    task.workers.push_back(worker);
    task.pairs_quotients |=
        job.key != 0 && s_.circuits.at(task.circuit).measured->needs.at(worker).pairs_quotients;
    if (task.reads_ahead) placement.warmth = Placement::kWarm;
  }
  task.has_whole_key =
      job.key != 0 && task.workers.size() == 1 && holds_whole_key(job, task.workers[0]);
  start(std::move(task));
}

// A WindowPoSt whose key is on the disk would hold a card idle while it reads. If sealing wants the
// cards, the host reads the key a piece at a time, and sealing goes on in between. So it does
// for a short one, which would gain nothing from the rest of the key.
bool Rules::should_read_ahead(const Job& job) const {
  if (job.purpose != Purpose::kProof || job.job_class() != kPost) return false;
  const uint64_t bytes = s_.keys.at(job.key).bytes;
  const auto holds_much = [&](const auto& entry) {
    const Worker& worker = s_.workers[entry.first];
    const groth16::Footprint held = worker.holdings.of(job.key);
    return !worker.is_gpu || held.device_bytes + held.host_bytes > bytes / 2;
  };
  return bytes >= settings_.read_ahead_bytes &&
         (s_.slots[kSealing].jobs > 0 || (job.is_short && s_.keys.at(job.key).is_derived)) &&
         std::ranges::none_of(job.workers, holds_much);
}

void Rules::advance_working(Job& job) {
  const bool is_done = job.is_prepared && job.steps.empty() && job.steps_running == 0;
  if (job.purpose == Purpose::kPreload) {
    // It waits neither for a card that hangs, nor for a host copy that such a card was sizing.
    const auto is_warm = [&](const auto& entry) {
      const auto copy = s_.copies.find(copy_of(job.key, entry.first));
      const TaskId sizing = copy != s_.copies.end() ? copy->second.resizing : 0;
      return entry.second.warmth == Placement::kWarm ||
             (job.steps_done > 0 && is_stuck(s_, entry.first)) ||
             (entry.second.warmth == Placement::kOnCard && sizing != 0 &&
              s_.tasks.at(sizing).is_abandoned);
    };
    if (place(job) && std::ranges::all_of(job.workers, is_warm)) {
      close(job, job.steps_done > 0 ? std::nullopt : job.warming_error);
    }
  } else if (!is_done) {
    place(job);
  } else if (job.purpose == Purpose::kProof) {
    enter(job, kVerifying);
    start({.kind = TaskKind::kVerify, .job = job.id, .key = job.key});
  } else {
    close(job);
  }
}

void Rules::host_task_ended(Job& job, const Running& task, const TaskEnded& ended) {
  job.host_task = 0;
  if (task.kind == TaskKind::kRelease) {
    hold(job, 0);
    return enter(job, kEnded);
  }
  if (task.kind == TaskKind::kExamine) hold(job, job.bytes_needed);
  if (job.state == kStopping || job.state == kRestarting) return;
  if (ended.error) return fail_or_restart(job, *ended.error);
  if (const auto* parsed = std::get_if<Parsed>(&ended.report)) {
    job.circuit = parsed->circuit;
    job.is_short = parsed->is_short;
    await_key(job);
  } else if (const auto* examined = std::get_if<Examined>(&ended.report)) {
    job.diagnosis.examined = *examined;
  } else if (const auto* verified = std::get_if<Verified>(&ended.report)) {
    if (!verified->invalid_partition) return close(job);
    job.diagnosis = {*verified->invalid_partition};
    log(LogLevel::kError, "a proof failed verification; finding the cause",
        {{"job", job.name}, {"partition", job.diagnosis.partition}});
    enter(job, kAwaitingDiagnosis);
    halt_tasks(job);
  } else {
    job.is_prepared = true;
    for (Derivation& derivation : s_.derivations) {
      if (derivation.job == job.id) derivation.done_with = std::get<Derived>(ended.report).listing;
    }
  }
}

void Rules::fail_or_restart(Job& job, const Error& error) {
  if (error.fault() != Fault::kKey || job.key == 0 || job.state == kVerifying) {
    return close(job, error);
  }
  blame(job.key, error);
  restart(job, error);
}

void Rules::restart(Job& job, const Error& if_hopeless) {
  if (++job.attempts >= kMaxAttempts) return close(job, if_hopeless);
  enter(job, kRestarting);
  halt_tasks(job);
  stop(job.host_task);
}

void Rules::close(Job& job, std::optional<Error> error) {
  if (!job.is_unfinished() || job.state == kStopping) return;
  job.error = std::move(error);
  enter(job, kStopping);
  halt_tasks(job);
  // A host task that cuts pieces is stopped only after them, since they may use its memory.
  if (job.purpose == Purpose::kProof) stop(job.host_task);
}

void Rules::halt_tasks(Job& job) {
  job.steps.clear();
  job.short_since.reset();
  for (const auto& [id, task] : s_.tasks) {
    if (task.job == job.id && task.worker != kOnHost) stop(id);
  }
}

void Rules::end(Job& job) {
  const Ending ending = job.error ? telemetry::ending_of(*job.error) : Ending::kDone;
  End action{job.id, /*was_accepted=*/true, ending, job.error, job.key};
  for (const auto& [worker, placement] : job.workers) action.workers.push_back(worker);
  actions_.emplace_back(std::move(action));
  if (job.is_callers()) {
    free_slot(job);
    count(job, ending, job.error);
    s_.last_end = now_;
    consider_deriving(job);
  } else {
    own_job_ended(job);
  }
  drop_key(job);
  enter(job, kReleasing);
  start({.kind = TaskKind::kRelease, .job = job.id});
}

}  // namespace filprove::engine::core
