// A worker thread for each lane, the tasks that wait for them, and the loss of devices.
#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "engine/devices/lane.h"
#include "engine/jobs/job.h"

namespace filprove::engine {

// Independent tasks. Each runs on one of the lanes, and again on another if that device is lost. A
// job's task that finds a card's memory taken also moves to another, or waits for the memory.
struct Tasks {
  struct Candidate {
    Lane* lane = nullptr;
    uint64_t preference = 0;  // a lane leaves a task to an idle one with more
  };

  std::shared_ptr<Job> job;  // null for chores, which go ahead of all jobs
  std::vector<Candidate> lanes;
  size_t count = 1;
  // It must own what it uses: on a stalled device it may outlive the job.
  std::function<void(size_t index, Lane& lane, Work& work)> run;
  // Stop at a checkpoint when a task of better rank waits, and run again later.
  bool yields = false;
  // Each task waits for Pending::allow.
  bool on_hold = false;
  // For status: tasks from this index on are one partition each.
  size_t first_partition = SIZE_MAX;
};

class Dispatcher {
  struct Batch;

 public:
  // Tasks under way. Dropping it stops them, without waiting.
  class Pending {
   public:
    Pending(Dispatcher& dispatcher, Tasks tasks);
    Pending(const Pending&) = delete;
    Pending& operator=(const Pending&) = delete;
    ~Pending();

    // Once for each task that is on hold, from any thread.
    void allow(size_t index);
    // Until none of the tasks runs any more. Rethrows the first error, kDevice if no lane is left.
    // If the job is cancelled, stops the tasks and throws that.
    void wait();
    // Lets the tasks go on after this object is gone.
    void detach() { batch_.reset(); }

   private:
    Dispatcher& dispatcher_;
    std::shared_ptr<Batch> batch_;
  };

  // `lanes` are in the order of their devices.
  Dispatcher(std::vector<std::unique_ptr<Lane>> lanes, Duration max_wait);
  // The lanes of further devices, which are numbered from devices() on.
  void add(std::vector<std::unique_ptr<Lane>> lanes);
  [[nodiscard]] size_t devices() const;
  // False if a thread is stuck on a lost device. Nothing that it can reach may be destroyed then.
  bool stop();

  // Those of devices that are not lost.
  [[nodiscard]] std::vector<Lane*> lanes() const;
  // Takes a device out for good.
  void lose(size_t device, const std::string& reason);
  // Call about every `interval`. Counting calls, not time, forgives a process that was suspended.
  void watch_for_stalls(Duration interval, Duration timeout);
  // The lanes that have had no job for this long, each once after every job.
  std::vector<Lane*> take_idle(Duration time);

  // Empty while a device is left.
  [[nodiscard]] std::string problem() const;
  [[nodiscard]] std::vector<DeviceStatus> describe() const;
  // Says what each job that is held up waits for.
  void describe_waits(std::vector<JobStatus>& jobs) const;

 private:
  class TaskWork;
  struct Batch : Tasks {
    [[nodiscard]] bool is_over() const { return held == 0 && waiting.empty() && running == 0; }
    [[nodiscard]] const Candidate* candidate(const Lane& lane) const;
    // Whether the lane is a candidate that need not wait before its next try.
    [[nodiscard]] bool is_open_to(const Lane& lane) const;

    size_t held = 0;
    std::deque<size_t> waiting;
    size_t running = 0;
    bool stopped = false;
    std::exception_ptr error;
    // The lanes on which the last try found no memory, and when each may try again.
    std::map<const Lane*, Clock::time_point> short_lanes;
    std::optional<Clock::time_point> short_since;  // set while that is all of them
    std::string shortage;
  };
  struct Worker {
    std::unique_ptr<Lane> lane;
    std::thread thread;
    std::shared_ptr<Batch> batch;  // null when idle
    size_t index = 0;
    Clock::time_point busy_since;
    std::optional<Clock::time_point> idle_since;
    Duration silence{};
    bool waits_for_disk = false;  // in a task that was given up
    bool exited = false;
  };

  void serve(Worker& worker);
  void run_one(Worker& worker, std::shared_ptr<Batch> batch, std::unique_lock<std::mutex>& lock);

  // These need the lock.
  [[nodiscard]] bool is_lost(const Lane& lane) const { return !problems_[lane.device()].empty(); }
  [[nodiscard]] std::shared_ptr<Batch> next_for(const Lane& lane) const;
  [[nodiscard]] bool has_better(const Lane& lane, const Batch& batch) const;
  [[nodiscard]] std::string all_problems() const;
  void take_out(size_t device, const std::string& reason);
  bool may_try_again(Batch& batch, const Lane& lane, const std::string& shortage);
  void make_way_for(const Lane& urgent);
  [[nodiscard]] bool is_making_way(const Lane& lane) const;
  void release(Worker& worker, bool again);
  static void halt(Batch& batch, std::exception_ptr error);
  void tidy();

  const Duration max_wait_;
  mutable std::mutex mutex_;
  std::condition_variable work_arrived_;
  std::condition_variable_any batch_ended_;
  std::deque<Worker> workers_;
  std::vector<std::string> problems_;  // by device
  std::multimap<Rank, std::shared_ptr<Batch>> batches_;
  bool stopping_ = false;
};

}  // namespace filprove::engine
