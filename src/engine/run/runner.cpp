#include "engine/run/runner.h"

#include <algorithm>

#include "base/slow_reads.h"
#include "engine/memory/host_memory.h"
#include "engine/threads.h"

namespace filprove::engine {
namespace {

constexpr size_t kMaxResults = 1024;
constexpr std::chrono::seconds kSilenceWorthTelling{2};
// At the end, for tasks that no caller waits for. It is enough to write a derivation's last piece.
constexpr std::chrono::seconds kGraceForTasks{3};

}  // namespace

// What a task's code sees. Every call is also its sign of life.
class Runner::TaskWork : public Work {
 public:
  TaskWork(std::shared_ptr<Job> its_job, std::string device)
      : job(std::move(its_job)), device_(std::move(device)) {}

  void record(const Span& span) override {
    if (job) job->record(device_, span);
  }
  void progress(std::string_view task, uint64_t done, uint64_t total) override {
    has_beaten = true;
    if (job) job->progress(task, done, total);
  }
  void checkpoint() override {
    if (!has_beaten) has_beaten = true;  // many threads call this, and most need only read
    if (is_stopped) fail(Fault::kCancelled, "the work is no longer needed");
    if (job) job->checkpoint();
  }

  const std::shared_ptr<Job> job;
  std::atomic<bool> is_stopped = false;
  std::atomic<bool> has_beaten = true;
  Duration silence{};  // the clock's thread's own

 private:
  const std::string device_;
};

Runner::Turn::Turn(Runner& runner) : runner_(runner) { runner.mutex_.lock(); }

// The analysis cannot tell that runner_ is the constructor's runner.
Runner::Turn::~Turn() FILPROVE_LOCKING(no_thread_safety_analysis) {
  const auto admitted = std::exchange(runner_.to_admit_, {});
  auto ends = std::exchange(runner_.to_end_, {});
  const bool has_ends = !ends.empty();
  if (has_ends) ++runner_.ending_;
  runner_.mutex_.unlock();
  for (const std::shared_ptr<Job>& call : admitted) call->decide(std::nullopt);
  for (const std::function<void()>& end : ends) end();
  if (!has_ends) return;
  ends.clear();
  const Lock lock(runner_.mutex_);
  --runner_.ending_;
  runner_.stepped_.notify_all();
}

Runner::Runner(Settings settings, std::vector<Device> devices, telemetry::Observers observers,
               Catalog catalog)
    : settings_(std::move(settings)),
      catalog_(std::move(catalog)),
      timeline_(std::move(observers)),
      devices_(std::move(devices)),
      workers_(2 * devices_.size()),
      tuning_(settings_.tuning) {
  std::ranges::stable_partition(devices_,
                                [](const Device& device) { return device.main != nullptr; });
  if (devices_.empty() || !devices_[0].main) fail(Fault::kUsage, "an engine needs a device");
  const Shares shares = Shares::divide(settings_, host_memory_limit());
  guard_catalog();
  const Turn turn(*this);
  std::vector<core::CardFacts> cards;
  for (size_t card = 0; card < devices_.size(); ++card)
    cards.push_back(install(card, devices_[card]));
  core_.emplace(settings_, shares, cards, started_);
  threads_.emplace_back([this] { keep_time(); });
  step(core::Tick());
}

bool Runner::shut_down() {
  is_stopping_ = true;
  post(core::ShutDown());
  wait_until([](const core::State& state) { return state.tasks.empty(); },
             Clock::now() + kGraceForTasks);
  // A card reaches a checkpoint or is declared stalled. Compiling a circuit ends by itself, and
  // must not run on while the process exits.
  wait_until([&](const core::State& state) {
    const auto is_awaited = [](const auto& entry) {
      return entry.second.is_callers() && entry.second.is_unfinished();
    };
    const auto is_on_card = [&](const auto& entry) {
      const core::Running& task = entry.second;
      return task.worker != core::kOnHost && !task.is_abandoned && is_up(state, task.worker);
    };
    return compiling_ == 0 && std::ranges::none_of(state.jobs, is_awaited) &&
           std::ranges::none_of(state.tasks, is_on_card);
  });

  std::vector<std::thread> threads;
  Workers free;
  bool is_stuck = false;
  {
    const Lock lock(mutex_);
    is_closed_ = true;
    is_stuck = !running_.empty();
    threads.swap(threads_);
    for (core::WorkerId id = 0; id < workers_.size(); ++id) {
      if (core_->state().workers[id].task == 0) free.push_back(std::move(workers_[id]));
    }
  }
  task_queued_.notify_all();
  alarm_moved_.notify_all();
  for (std::thread& thread : threads) is_stuck ? thread.detach() : thread.join();
  return !is_stuck;
}

void Runner::post(const core::Event& event) {
  const Turn turn(*this);
  step(event);
}

void Runner::step(const core::Event& event) {
  if (is_closed_) return;
  const std::optional<core::Time> alarm = core_->state().wake_at;
  for (const core::Action& action : core_->step(event, Clock::now())) {
    std::visit([this](const auto& which) REQUIRES(mutex_) { this->act(which); }, action);
  }
  if (core_->state().wake_at != alarm) alarm_moved_.notify_one();
  stepped_.notify_all();
}

void Runner::act(const core::Admit& admit) { to_admit_.push_back(entries_.at(admit.job).job); }

void Runner::act(const core::Accept& accept) {
  Entry& entry = entries_[accept.job];
  if (!entry.job) {
    telemetry::Timeline* const timeline =
        accept.purpose == core::Purpose::kDerive ? nullptr : &timeline_;
    entry.job = std::make_shared<Job>(accept.job, Application{accept.kind}, timeline);
  }
  entry.job->accept(accept);
  if (accept.purpose <= core::Purpose::kPieces) by_name_[accept.name] = entry.job;
}

void Runner::act(const core::AwaitKey& await) {
  entries_.at(await.job).job->await_key(await.is_waiting);
}

void Runner::act(const core::Start& start) {
  const core::Task& task = start.task;
  Queued queued{task.id};
  std::shared_ptr<Job> job;
  if (task.job != 0 && task.kind != core::TaskKind::kRelease) job = entries_.at(task.job).job;
  if (task.worker != core::kOnHost) {
    queued.priority = core::is_urgent(task.worker) ? Priority::kCritical : Priority::kHigh;
    queued.worker = workers_[task.worker];
    queued.body = worker_task(task);
  } else {
    if (job) queued.priority = job->rank().is_urgent ? Priority::kCritical : job->rank().priority;
    queued.body = task.job != 0 ? job_task(task) : own_task(start);
  }
  const std::string device(queued.worker ? queued.worker->name() : telemetry::kHost);
  queued.work = running_[task.id] = std::make_shared<TaskWork>(std::move(job), device);
  queue_.push_back(std::move(queued));
  if (queue_.size() <= idle_threads_) return task_queued_.notify_one();
  try {
    threads_.emplace_back([this] { serve(); });
    ++idle_threads_;
  } catch (const std::system_error& error) {
    log_warn("a task waits, since no thread can be started", {{"reason", error.what()}});
  }
}

void Runner::act(const core::Stop& stop) { running_.at(stop.task)->is_stopped = true; }

void Runner::act(const core::PieceDone& done) { entries_.at(done.job).pieces.erase(done.index); }

void Runner::act(const core::End& end) {
  const Entry& entry = entries_.at(end.job);
  const SharedKey key = end.key != 0 ? keys_.at(end.key) : nullptr;
  to_end_.emplace_back([end, job = entry.job, workers = workers_of(end.workers),
                        bytes = key ? key->key.bytes() : 0,
                        derived = key && key->key.is_derived()] {
    const groth16::Footprint held = footprint_on(workers, end.key);
    job->end(end, {bytes, held.device_bytes, held.host_bytes}, derived);
  });
  if (!end.was_accepted) {
    entries_.erase(end.job);
  } else if (entry.keeps_result) {
    results_.emplace_back(Clock::now(), entry.job->name());
    forget_results();
  } else if (const auto named = by_name_.find(entry.job->name());
             named != by_name_.end() && named->second == entry.job) {
    by_name_.erase(named);
  }
}

void Runner::forget_results() {
  while (!results_.empty() &&
         (results_.size() > kMaxResults ||
          Clock::now() - results_.front().first >= settings_.result_lifetime)) {
    by_name_.erase(results_.front().second);
    results_.pop_front();
  }
}

void Runner::serve() {
  for (;;) {
    Queued task;
    {
      const Lock lock(mutex_);
      while (queue_.empty() && !is_closed_) task_queued_.wait(mutex_);
      if (queue_.empty()) return;
      task = std::move(queue_.front());
      queue_.pop_front();
      --idle_threads_;
    }
    core::TaskEnded ended{task.id};
    const std::shared_ptr<Job>& job = task.work->job;
    if (job) job->begin_work();
    with_priority(task.priority, [&] {
      try {
        ended.report = task.body(*task.work);
      } catch (const std::exception&) {
        ended.error = current_error();
      }
    });
    task.body = nullptr;
    if (task.worker) ended.holdings = std::exchange(task.worker, nullptr)->holdings();
    if (job) job->end_work();

    const Turn turn(*this);
    running_.erase(task.id);
    ++idle_threads_;
    step(ended);
  }
}

void Runner::keep_time() {
  Duration interval = std::chrono::seconds(1);
  if (settings_.stall_timeout > Duration()) {
    interval = std::clamp<Duration>(settings_.stall_timeout / 4, Duration(5), interval);
  }
  for (Clock::time_point next_watch = Clock::now() + interval;;) {
    {
      const Lock lock(mutex_);
      if (is_closed_) return;
      alarm_moved_.wait_until(mutex_,
                              std::min(next_watch, core_->state().wake_at.value_or(next_watch)));
    }
    const Turn turn(*this);
    if (const auto alarm = core_->state().wake_at; alarm && *alarm <= Clock::now())
      step(core::Tick());
    if (Clock::now() < next_watch || is_closed_) continue;
    next_watch = Clock::now() + interval;
    watch_tasks(interval);
    forget_results();
  }
}

// Counting rounds, not time, forgives a process that was suspended.
void Runner::watch_tasks(Duration interval) {
  std::vector<core::Silent> silent;
  for (const auto& [id, work] : running_) {
    const core::Running& task = core_->state().tasks.at(id);
    work->silence = work->has_beaten.exchange(false) ? Duration() : work->silence + interval;
    const bool is_long = work->silence >= std::min<Duration>(kSilenceWorthTelling, 2 * interval);
    if (!is_long && task.silence == Clock::duration()) continue;
    silent.push_back({id, is_long ? work->silence : Duration()});
    if (!is_long || task.circuit.sector_bytes == 0 || (task.job != 0 && task.key == 0)) continue;
    // A read may hang on any thread that helps the task, so it is known by its file.
    const std::filesystem::path params = catalog_.keys.official_key(task.circuit).params_name;
    for (const std::filesystem::path& file : ReadInProgress::stuck_for(work->silence / 2)) {
      if (file.stem() == params.stem()) silent.back().file = file;
    }
  }
  for (const core::Silent& event : silent) step(event);
}

bool Runner::wait_until(const std::function<bool(const core::State&)>& condition,
                        Clock::time_point limit) {
  const Lock lock(mutex_);
  while (ending_ > 0 || !condition(core_->state())) {
    if (Clock::now() >= limit) return false;
    stepped_.wait_until(mutex_, std::min(limit, Clock::now() + Duration(50)));
  }
  return true;
}

Workers Runner::workers_of(std::span<const core::WorkerId> ids) const {
  Workers chosen;
  for (const core::WorkerId id : ids) chosen.push_back(workers_[id]);
  return chosen;
}

void Runner::run_piece(core::JobId job, core::TaskId task, Piece piece, Work& work) {
  size_t index = 0;
  work.checkpoint();
  {
    const Turn turn(*this);
    const auto entry = entries_.find(job);
    if (entry == entries_.end()) fail(Fault::kCancelled, "the job has ended");
    index = ++last_job_;
    entry->second.pieces[index] = std::move(piece);
    step(core::Offered{task, {{index}}});
  }
  // Not the job's own checkpoint: the piece must have stopped before this returns.
  const Lock lock(mutex_);
  for (TaskWork& mine = *running_.at(task);; stepped_.wait_for(mutex_, Duration(50))) {
    const auto entry = entries_.find(job);
    if (entry != entries_.end() && !entry->second.pieces.contains(index)) return;
    if (mine.is_stopped) fail(Fault::kCancelled, "the work is no longer needed");
    mine.has_beaten = true;
  }
}

}  // namespace filprove::engine
