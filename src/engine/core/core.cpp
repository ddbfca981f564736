#include "engine/core/core.h"

#include <algorithm>

#include "base/bytes.h"
#include "engine/core/rules.h"

namespace filprove::engine::core {
namespace {

constexpr std::chrono::seconds kUrgentPatience{2};

}  // namespace

Core::Core(Settings settings, const Shares& shares, std::span<const CardFacts> cards, Time now)
    : state_{.settings = std::move(settings), .shares = shares} {
  const Settings& chosen = state_.settings;
  state_.cards.resize(cards.size());
  state_.workers.resize(2 * cards.size());
  for (size_t card = 0; card < cards.size(); ++card) {
    Rules(state_, now).open_card(card, cards[card]);
  }
  if (chosen.key_scan_interval > Duration()) state_.next_scan = now;
  state_.history = chosen.key_history;
  state_.last_end = now;
  for (const CircuitId id : chosen.derive) {
    state_.derivations.push_back({.status = {id}});
    state_.circuits[id].asked = 1;
  }
  std::vector<CircuitId> required = chosen.preload;
  required.insert(required.end(), state_.history.served.begin(), state_.history.served.end());
  for (const CircuitId id : chosen.require.value_or(required)) {
    state_.circuits[id].is_required = true;
    state_.circuits[id].asked = 1;
  }
}

Actions Core::step(const Event& event, Time now) { return Rules(state_, now).apply(event); }

Actions Rules::apply(const Event& event) && {
  std::visit([this](const auto& which) { on(which); }, event);
  settle();
  return std::move(actions_);
}

void Rules::settle() {
  do {
    has_changed_ = false;
    s_.wake_at.reset();
    std::erase_if(s_.jobs, [](const auto& job) { return job.second.state == JobState::kEnded; });
    order_.clear();
    for (auto& [id, job] : s_.jobs) {
      if (job.state >= JobState::kQueued) order_.push_back(&job);
    }
    std::ranges::sort(order_, [](const Job* a, const Job* b) { return a->rank < b->rank; });

    admit_calls();
    advance_jobs();
    grant_memory();
    if (s_.is_shut_down) continue;
    tend_keys();
    open_late_cards();
    work_in_background();
    // Workers are given out only when all jobs stand where they should.
    if (!has_changed_) dispatch();
  } while (has_changed_);
}

TaskId Rules::start(Task task, std::optional<keys::LoadOrder> order) {
  task.id = ++s_.last_task;
  if (task.worker != kOnHost) {
    s_.workers[task.worker].task = task.id;
  } else if (task.job != 0) {
    s_.jobs.at(task.job).host_task = task.id;
  }
  if (task.kind == TaskKind::kResize) {
    HostCopy& copy = s_.copies[copy_of(task.key, task.worker)];
    copy.bytes = std::max(copy.bytes, task.bytes);
    copy.resizing = task.id;
  }
  s_.tasks.emplace(task.id, Running{task, now_});
  actions_.emplace_back(Start{std::move(task), std::move(order)});
  has_changed_ = true;
  return s_.last_task;
}

void Rules::stop(TaskId task) {
  if (task == 0 || std::exchange(s_.tasks.at(task).is_stopped, true)) return;
  actions_.emplace_back(Stop{task});
}

void Rules::on(const TaskEnded& ended) {
  const Running task = std::move(s_.tasks.extract(ended.task).mapped());
  if (task.worker != kOnHost) return worker_task_ended(task, ended);
  if (task.job != 0) {
    if (!task.is_abandoned) host_task_ended(s_.jobs.at(task.job), task, ended);
    return;
  }
  switch (task.kind) {
    case TaskKind::kScan:
      return scanned(ended.error ? Scanned() : std::get<Scanned>(ended.report));
    case TaskKind::kLook:
      return looked(task, ended);
    case TaskKind::kMeasure:
      return measured(task, ended);
    case TaskKind::kCheckKey:
      return checked(task, ended);
    case TaskKind::kOpenCard:
      if (!ended.error) return open_card(task.card, std::get<CardFacts>(ended.report));
      return open_card(task.card,
                       {.name = s_.cards[task.card].name, .problem = ended.error->what()});
    default:
      return;
  }
}

// Every hang ends here. A task that serves no job is only marked: nothing like it is started while
// it runs, and those who wait for it can be cancelled.
void Rules::on(const Silent& silent) {
  Running& task = s_.tasks.at(silent.task);
  task.silence = silent.time;
  task.stuck_file = silent.file;
  const bool is_on_host = task.worker == kOnHost;
  // A block cannot wait to learn whether a card has stalled.
  if (const Job* job = find(task.job); job != nullptr && job->rank.is_urgent && !is_on_host &&
                                       silent.time >= kUrgentPatience && silent.file.empty()) {
    const auto is_spare = [&](const auto& other) {
      return other.first != task.worker && !is_stuck(s_, other.first);
    };
    if (std::ranges::any_of(job->workers, is_spare)) abandon(task, std::nullopt);
  }
  if (settings_.stall_timeout == Duration() || silent.time < settings_.stall_timeout) return;
  if ((is_on_host && task.job == 0) || (task.is_abandoned && !silent.file.empty())) return;
  const std::string time = format_duration(settings_.stall_timeout);
  if (!silent.file.empty()) {
    const Error error(Fault::kMachine, Cause::kSystemCall,
                      concat("the disk does not answer: a read of ", silent.file, " has held up ",
                             is_on_host ? "the job" : s_.workers[task.worker].name, " for ", time));
    log(LogLevel::kError, error.what());
    abandon(task, error);
  } else if (!is_on_host && s_.workers[task.worker].is_gpu) {
    lose(card_of(task.worker), "it stalled, with no progress for " + time);
    abandon(task, std::nullopt);
  } else if (is_on_host && task.is_stopped) {
    abandon(task, std::nullopt);
  }
  // A CPU has long stretches between checkpoints, and nothing could take its place.
}

void Rules::abandon(Running& task, const std::optional<Error>& error) {
  stop(task.id);
  if (std::exchange(task.is_abandoned, true)) return;
  Job* const job = find(task.job);
  if (job == nullptr) return;
  if (task.worker == kOnHost) job->host_task = 0;
  if (task.kind == TaskKind::kStep || task.kind == TaskKind::kTrial) {
    --job->steps_running;
    take_back(*job, task);
  }
  if (error) close(*job, error);
}

void Rules::on(const ShutDown& /*shut_down*/) {
  s_.intake = Intake::kNone;
  s_.is_shut_down = true;
  for (auto& [id, job] : s_.jobs) {
    close(job, Error(Fault::kCancelled, Cause::kStopping, "the engine is stopping"));
  }
  for (const auto& [id, task] : s_.tasks) {
    if (task.job == 0) stop(id);
  }
}

void Rules::enter(Job& job, JobState state) {
  if (!may_follow(job.state, state)) {
    throw std::logic_error(
        concat(job.name, " cannot go from ", state_name(job.state), " to ", state_name(state)));
  }
  if (state == JobState::kAwaitingKey || job.state == JobState::kAwaitingKey) {
    actions_.emplace_back(AwaitKey{job.id, state == JobState::kAwaitingKey});
  }
  job.state = state;
  has_changed_ = true;
}

bool Rules::is_due(Time time) {
  if (time > now_) s_.wake_at = std::min(time, s_.wake_at.value_or(time));
  return time <= now_;
}

Job* Rules::find(JobId id) {
  const auto found = s_.jobs.find(id);
  return found == s_.jobs.end() ? nullptr : &found->second;
}

void Rules::log(LogLevel level, std::string message, std::vector<LogField> fields) {
  actions_.emplace_back(Log{level, std::move(message), std::move(fields)});
}

}  // namespace filprove::engine::core
