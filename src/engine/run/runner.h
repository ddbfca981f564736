// Feeds the core, and does what it says.
//
// Whoever has an event steps the core itself, under the one lock, so a card's next step begins on
// the thread that finished the last. Tasks run on a pool of threads. One more thread keeps the
// time: it wakes the core when that asks for it, and tells it of tasks that have fallen silent.
#pragma once

#include <deque>
#include <thread>

#include "engine/core/core.h"
#include "engine/devices.h"
#include "engine/piece_job.h"
#include "engine/run/proof.h"

namespace filprove::engine {

class Runner {
 public:
  // Holds the lock. What the steps leave to do without it, such as callbacks, is done at its end.
  class FILPROVE_LOCKING(scoped_lockable) Turn {
   public:
    explicit Turn(Runner& runner) FILPROVE_LOCKING(acquire_capability(runner.mutex_));
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() FILPROVE_LOCKING(release_capability());

   private:
    Runner& runner_;
  };

  Runner(Settings settings, std::vector<Device> devices, telemetry::Observers observers,
         Catalog catalog);
  // Ends all jobs. False if a thread is stuck; then the runner must not be destroyed.
  bool shut_down();

 private:
  friend class Admission;
  friend class Engine;
  friend class Ticket;

  class TaskWork;
  using Body = std::function<core::Report(Work&)>;
  struct Queued {
    core::TaskId id = 0;
    Priority priority = Priority::kLow;
    std::shared_ptr<TaskWork> work;
    std::shared_ptr<Worker> worker;
    Body body;
  };
  // A call or a job, with what its tasks work on.
  struct Entry {
    std::shared_ptr<Job> job;
    std::shared_ptr<Proof> proof;
    decltype(PieceJob::run) run;
    std::map<size_t, Piece> pieces;  // offered, and not done
    bool keeps_result = false;
  };

  // runner.cpp: the lock, the threads and the clock.
  void post(const core::Event& event);
  void step(const core::Event& event) REQUIRES(mutex_);
  void act(const core::Admit& admit) REQUIRES(mutex_);
  void act(const core::Accept& accept) REQUIRES(mutex_);
  void act(const core::AwaitKey& await) REQUIRES(mutex_);
  void act(const core::Start& start) REQUIRES(mutex_);
  void act(const core::Stop& stop) REQUIRES(mutex_);
  void act(const core::PieceDone& done) REQUIRES(mutex_);
  void act(const core::End& end) REQUIRES(mutex_);
  static void act(const core::Log& log) { log_record(log.level, log.message, log.fields); }
  void serve();
  void keep_time();
  void watch_tasks(Duration interval) REQUIRES(mutex_);
  void forget_results() REQUIRES(mutex_);
  // Returns whether the condition came to hold in time.
  bool wait_until(const std::function<bool(const core::State&)>& condition,
                  Clock::time_point limit = Clock::time_point::max());
  [[nodiscard]] Workers workers_of(std::span<const core::WorkerId> ids) const REQUIRES(mutex_);
  void run_piece(core::JobId job, core::TaskId task, Piece piece, Work& work);

  // tasks.cpp: what each kind of task does.
  Body job_task(const core::Task& task) REQUIRES(mutex_);
  Body own_task(const core::Start& start) REQUIRES(mutex_);
  Body worker_task(const core::Task& task) REQUIRES(mutex_);
  core::CardFacts install(size_t card, Device& device) REQUIRES(mutex_);
  void guard_catalog();

  const Clock::time_point started_ = Clock::now();
  const Settings settings_;
  Catalog catalog_;
  std::atomic<int> compiling_ = 0;
  std::atomic<bool> is_stopping_ = false;
  telemetry::Timeline timeline_;
  std::vector<Device> devices_;  // without their back ends, which the workers have

  mutable Mutex mutex_;
  std::condition_variable_any stepped_;
  std::condition_variable_any task_queued_;
  std::condition_variable_any alarm_moved_;
  std::optional<core::Core> core_ GUARDED_BY(mutex_);
  core::JobId last_job_ GUARDED_BY(mutex_) = 0;
  std::map<core::JobId, Entry> entries_ GUARDED_BY(mutex_);
  std::map<std::string, std::shared_ptr<Job>> by_name_ GUARDED_BY(mutex_);
  std::deque<std::pair<Clock::time_point, std::string>> results_
      GUARDED_BY(mutex_);  // oldest first
  std::map<core::KeyId, SharedKey> keys_ GUARDED_BY(mutex_);
  Workers workers_ GUARDED_BY(mutex_);  // by WorkerId; null where there is none
  groth16::Tuning tuning_ GUARDED_BY(mutex_);
  Status predecessor_ GUARDED_BY(mutex_);
  std::string obstacle_ GUARDED_BY(mutex_);
  std::map<std::string, LinkStatus> links_ GUARDED_BY(mutex_);

  std::map<core::TaskId, std::shared_ptr<TaskWork>> running_ GUARDED_BY(mutex_);
  std::deque<Queued> queue_ GUARDED_BY(mutex_);
  // A slot is given on before anybody hears that it is free, and may come again.
  std::vector<std::shared_ptr<Job>> to_admit_ GUARDED_BY(mutex_);
  std::vector<std::function<void()>> to_end_ GUARDED_BY(mutex_);
  size_t ending_ GUARDED_BY(mutex_) = 0;  // turns that are telling of ends
  size_t idle_threads_ GUARDED_BY(mutex_) = 0;
  std::vector<std::thread> threads_ GUARDED_BY(mutex_);
  bool is_closed_ GUARDED_BY(mutex_) = false;
};

}  // namespace filprove::engine
