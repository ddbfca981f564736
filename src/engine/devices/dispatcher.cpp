#include "engine/devices/dispatcher.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <atomic>

#include "base/bytes.h"
#include "base/log.h"
#include "base/slow_reads.h"
#include "engine/threads.h"

namespace filprove::engine {
namespace {

constexpr std::chrono::seconds kGraceForLostDevices{2};
// Between tries on a card whose memory is taken. It grows with the time waited.
constexpr Duration kShortestRetry{50};
constexpr Duration kLongestRetry{1000};
constexpr Duration kSlowRead{2000};

}  // namespace

// What a back end sees of a task. Every call is also the device's heartbeat.
class Dispatcher::TaskWork : public Work {
 public:
  TaskWork(Dispatcher& dispatcher, Worker& worker, const Batch& batch)
      : dispatcher_(dispatcher), worker_(worker), batch_(batch) {}

  void record(const Span& span) override {
    if (batch_.job) batch_.job->record_on(worker_.lane->name(), span);
  }

  void progress(std::string_view task, uint64_t done, uint64_t total) override {
    if (batch_.job) batch_.job->progress(task, done, total);
  }

  void checkpoint() override {
    if (batch_.job) batch_.job->checkpoint();
    const std::scoped_lock lock(dispatcher_.mutex_);
    const Lane& lane = *worker_.lane;
    worker_.silence = {};
    if (dispatcher_.is_lost(lane)) fail(Fault::kDevice, dispatcher_.problems_[lane.device()]);
    if (batch_.stopped) fail(Fault::kCancelled, "the work is no longer needed");
    if (batch_.yields && dispatcher_.has_better(lane, batch_)) {
      yielded_ = true;
      fail(Fault::kCancelled, "more urgent work has come");
    }
  }

  [[nodiscard]] bool yielded() const { return yielded_; }

 private:
  Dispatcher& dispatcher_;
  Worker& worker_;
  const Batch& batch_;
  std::atomic<bool> yielded_ = false;
};

const Tasks::Candidate* Dispatcher::Batch::candidate(const Lane& lane) const {
  const auto found = std::ranges::find(lanes, &lane, &Candidate::lane);
  return found == lanes.end() ? nullptr : &*found;
}

bool Dispatcher::Batch::is_open_to(const Lane& lane) const {
  const auto retry = short_lanes.find(&lane);
  return candidate(lane) != nullptr &&
         (retry == short_lanes.end() || retry->second <= Clock::now());
}

Dispatcher::Pending::Pending(Dispatcher& dispatcher, Tasks tasks)
    : dispatcher_(dispatcher), batch_(std::make_shared<Batch>(std::move(tasks))) {
  if (batch_->on_hold) {
    batch_->held = batch_->count;
  } else {
    for (size_t index = 0; index < batch_->count; ++index) batch_->waiting.push_back(index);
  }
  const std::scoped_lock lock(dispatcher_.mutex_);
  dispatcher_.batches_.emplace(batch_->job ? batch_->job->label().rank : Rank(), batch_);
  dispatcher_.tidy();
}

Dispatcher::Pending::~Pending() {
  if (!batch_) return;
  const std::scoped_lock lock(dispatcher_.mutex_);
  if (batch_->is_over()) return;
  halt(*batch_, nullptr);
  dispatcher_.tidy();
}

void Dispatcher::Pending::allow(size_t index) {
  const std::scoped_lock lock(dispatcher_.mutex_);
  if (batch_->stopped) return;
  --batch_->held;
  batch_->waiting.push_back(index);
  dispatcher_.tidy();
}

void Dispatcher::Pending::wait() {
  const auto is_over = [&] { return batch_->is_over(); };
  const std::stop_token stop = batch_->job ? batch_->job->stop_token() : std::stop_token();
  std::unique_lock lock(dispatcher_.mutex_);
  if (!dispatcher_.batch_ended_.wait(lock, stop, is_over)) {
    halt(*batch_, nullptr);
    dispatcher_.tidy();
    dispatcher_.batch_ended_.wait(lock, is_over);
  }
  const std::exception_ptr error = batch_->error;
  lock.unlock();
  if (stop.stop_requested()) batch_->job->checkpoint();
  if (error) std::rethrow_exception(error);
}

Dispatcher::Dispatcher(std::vector<std::unique_ptr<Lane>> lanes, Duration max_wait)
    : max_wait_(max_wait) {
  add(std::move(lanes));
}

size_t Dispatcher::devices() const {
  const std::scoped_lock lock(mutex_);
  return problems_.size();
}

void Dispatcher::add(std::vector<std::unique_ptr<Lane>> lanes) {
  const std::scoped_lock lock(mutex_);
  for (std::unique_ptr<Lane>& lane : lanes) {
    problems_.resize(lane->device() + 1);
    Worker& worker = workers_.emplace_back(std::move(lane));
    worker.thread = std::thread([this, &worker] {
      with_priority(worker.lane->is_urgent() ? Priority::kCritical : Priority::kHigh,
                    [&] { serve(worker); });
    });
  }
}

bool Dispatcher::stop() {
  std::unique_lock lock(mutex_);
  stopping_ = true;
  for (const auto& [rank, batch] : batches_) halt(*batch, nullptr);
  tidy();
  const auto is_stuck = [&](const Worker& worker) {
    return !worker.exited && (worker.waits_for_disk || is_lost(*worker.lane));
  };
  if (!batch_ended_.wait_for(lock, kGraceForLostDevices,
                             [&] { return std::ranges::none_of(workers_, is_stuck); })) {
    for (Worker& worker : workers_) worker.thread.detach();
    return false;
  }
  lock.unlock();
  for (Worker& worker : workers_) worker.thread.join();
  return true;
}

void Dispatcher::serve(Worker& worker) {
  std::unique_lock lock(mutex_);
  while (!stopping_ && !is_lost(*worker.lane)) {
    if (std::shared_ptr<Batch> batch = next_for(*worker.lane)) {
      run_one(worker, std::move(batch), lock);
    } else if (std::ranges::any_of(batches_,
                                   [](auto& b) { return !b.second->short_lanes.empty(); })) {
      work_arrived_.wait_for(lock, kShortestRetry);
    } else {
      work_arrived_.wait(lock);
    }
  }
  lock.unlock();
  worker.lane->drop_all();
  lock.lock();
  worker.exited = true;
  batch_ended_.notify_all();
}

// The batch is held by value: a stalled task loses the worker's own reference to it.
// NOLINTNEXTLINE(performance-unnecessary-value-param)
void Dispatcher::run_one(Worker& worker, std::shared_ptr<Batch> batch,
                         std::unique_lock<std::mutex>& lock) {
  const size_t index = batch->waiting.front();
  batch->waiting.pop_front();
  ++batch->running;
  worker.batch = batch;
  worker.index = index;
  worker.busy_since = Clock::now();
  worker.silence = {};
  work_arrived_.notify_all();  // others may have been leaving tasks to this lane
  lock.unlock();

  TaskWork work(*this, worker, *batch);
  std::exception_ptr error;
  std::string device_error;
  std::string shortage;
  try {
    std::optional<Job::Busy> busy;
    if (batch->job) busy.emplace(*batch->job);
    batch->run(index, *worker.lane, work);
  } catch (const Error& thrown) {
    error = std::current_exception();
    if (thrown.fault() == Fault::kDevice) device_error = thrown.what();
    // The job's lanes were chosen for their limits, so it is the card that has no room.
    if (thrown.fault() == Fault::kResource && worker.lane->is_gpu()) shortage = thrown.what();
  } catch (...) {
    error = std::current_exception();
  }

  lock.lock();
  worker.waits_for_disk = false;
  if (!worker.batch) return;  // it stalled, and the task has gone to another device
  if (!device_error.empty()) take_out(worker.lane->device(), device_error);
  if (!error) {
    batch->short_lanes.erase(worker.lane.get());
    batch->short_since.reset();
  }
  const bool again =
      error && (work.yielded() || is_lost(*worker.lane) ||
                (!shortage.empty() && may_try_again(*batch, *worker.lane, shortage)));
  if (error && !again) halt(*batch, error);
  release(worker, again);
}

// Stops the batch if it has waited for too long.
bool Dispatcher::may_try_again(Batch& batch, const Lane& lane, const std::string& shortage) {
  if (!batch.job || !batch.job->label().waits_for_cards || batch.stopped) return false;
  const Clock::time_point now = Clock::now();
  const Clock::duration waited = now - batch.short_since.value_or(now);
  const Clock::time_point retry =
      now + std::clamp<Clock::duration>(waited / 4, kShortestRetry, kLongestRetry);
  const bool is_new = batch.short_lanes.insert_or_assign(&lane, retry).second;
  batch.shortage = concat("memory on ", lane.name(), ", which another program holds: ", shortage);
  const bool has_other_lane = std::ranges::any_of(batch.lanes, [&](const Tasks::Candidate& other) {
    return !is_lost(*other.lane) && !batch.short_lanes.contains(other.lane);
  });
  // Warming a key fails for the same reason as the steps that follow it, and they tell.
  if (!batch.yields && (has_other_lane ? is_new : !batch.short_since)) {
    log_warn(has_other_lane ? "job moves to another card" : "job waits",
             {{"job", batch.job->label().id}, {"for", batch.shortage}});
  }
  if (has_other_lane) return true;
  if (!batch.short_since) {
    batch.short_since = now;
    if (lane.is_urgent() && !batch.yields) make_way_for(lane);
  }
  if (waited < max_wait_) return true;
  if (max_wait_ > Duration()) {
    halt(batch, std::make_exception_ptr(
                    Error(Fault::kResource, concat("the job waited ", format_duration(max_wait_),
                                                   " (queue.max_wait) for ", batch.shortage))));
  }
  return false;
}

// What the card's main lane holds is worth less than a block.
void Dispatcher::make_way_for(const Lane& urgent) {
  const auto main = std::ranges::find(workers_, urgent.device(),
                                      [](const Worker& w) { return w.lane->device(); });
  const auto release = [](size_t /*index*/, Lane& lane, Work& /*work*/) { lane.release_device(); };
  const auto chore = std::make_shared<Batch>(Tasks{.lanes = {{main->lane.get()}}, .run = release});
  chore->waiting.push_back(0);
  batches_.emplace(Rank(), chore);
}

// Whether it must leave the memory that it has given back to the urgent lane.
bool Dispatcher::is_making_way(const Lane& lane) const {
  return !lane.is_urgent() && std::ranges::any_of(batches_, [&](const auto& entry) {
    const Batch& batch = *entry.second;
    return batch.short_since && !batch.yields &&
           std::ranges::any_of(batch.short_lanes, [&](const auto& other) {
             return other.first->is_urgent() && other.first->device() == lane.device();
           });
  });
}

void Dispatcher::release(Worker& worker, bool again) {
  const std::shared_ptr<Batch> batch = std::move(worker.batch);
  --batch->running;
  if (again && !batch->stopped) batch->waiting.push_front(worker.index);
  if (batch->job) worker.idle_since = Clock::now();
  tidy();
}

void Dispatcher::halt(Batch& batch, std::exception_ptr error) {
  if (!batch.stopped) batch.error = std::move(error);
  batch.stopped = true;
  batch.held = 0;
  batch.waiting.clear();
}

// Fails the batches that have no lane left, forgets those that are over, and wakes everyone.
void Dispatcher::tidy() {
  const auto is_gone = [&](const Tasks::Candidate& option) { return is_lost(*option.lane); };
  for (const auto& [rank, batch] : batches_) {
    if (batch->waiting.empty() || !std::ranges::all_of(batch->lanes, is_gone)) continue;
    halt(*batch, std::make_exception_ptr(
                     Error(Fault::kDevice, "no device is left for this job: " + all_problems())));
  }
  if (std::erase_if(batches_, [](const auto& entry) { return entry.second->is_over(); }) > 0) {
    batch_ended_.notify_all();
  }
  work_arrived_.notify_all();
}

std::shared_ptr<Dispatcher::Batch> Dispatcher::next_for(const Lane& lane) const {
  const bool only_chores = is_making_way(lane);
  for (const auto& [rank, batch] : batches_) {
    if (!batch->is_open_to(lane) || (only_chores && batch->job)) continue;
    const Tasks::Candidate* mine = batch->candidate(lane);
    const size_t better_placed = std::ranges::count_if(workers_, [&](const Worker& other) {
      const Tasks::Candidate* theirs = batch->candidate(*other.lane);
      return theirs != nullptr && theirs->preference > mine->preference && !other.batch &&
             !other.waits_for_disk && !is_lost(*other.lane) &&
             !batch->short_lanes.contains(other.lane.get());
    });
    if (batch->waiting.size() > better_placed) return batch;
  }
  return nullptr;
}

bool Dispatcher::has_better(const Lane& lane, const Batch& batch) const {
  for (const auto& [rank, other] : batches_) {
    if (other.get() == &batch) break;
    if (!other->waiting.empty() && other->is_open_to(lane)) return true;
  }
  return false;
}

void Dispatcher::take_out(size_t device, const std::string& reason) {
  if (!problems_[device].empty()) return;
  const auto first =
      std::ranges::find(workers_, device, [](const Worker& w) { return w.lane->device(); });
  problems_[device] = concat(first->lane->name(), " was taken out: ", reason);
  log_error("device lost", {{"device", first->lane->name()}, {"reason", reason}});
}

void Dispatcher::lose(size_t device, const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  take_out(device, reason);
  tidy();
}

void Dispatcher::watch_for_stalls(Duration interval, Duration timeout) {
  const std::scoped_lock lock(mutex_);
  for (Worker& worker : workers_) {
    // A CPU has long stretches between checkpoints, and nothing could take its place.
    if (!worker.batch || !worker.lane->is_gpu()) continue;
    worker.silence += interval;
    if (worker.silence <= timeout) continue;
    if (const auto file = ReadInProgress::stuck_for(timeout / 2)) {
      const Error error(
          Fault::kMachine,
          concat("the disk does not answer: a read of ", file->string(), " has held up ",
                 worker.lane->name(), " for ", format_duration(timeout)));
      log_error(error.what());
      worker.waits_for_disk = true;
      halt(*worker.batch, std::make_exception_ptr(error));
      release(worker, false);
      continue;
    }
    take_out(worker.lane->device(),
             concat("it stalled, with no progress for ", format_duration(timeout)));
    release(worker, true);
  }
}

std::vector<Lane*> Dispatcher::take_idle(Duration time) {
  const std::scoped_lock lock(mutex_);
  std::vector<Lane*> idle;
  for (Worker& worker : workers_) {
    if (worker.batch || !worker.idle_since || Clock::now() - *worker.idle_since < time) continue;
    worker.idle_since.reset();
    idle.push_back(worker.lane.get());
  }
  return idle;
}

std::vector<Lane*> Dispatcher::lanes() const {
  const std::scoped_lock lock(mutex_);
  std::vector<Lane*> live;
  for (const Worker& worker : workers_) {
    if (!is_lost(*worker.lane)) live.push_back(worker.lane.get());
  }
  return live;
}

std::string Dispatcher::all_problems() const {
  std::vector<std::string> problems = problems_;
  std::erase(problems, "");
  return absl::StrJoin(problems, "; ");
}

std::string Dispatcher::problem() const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(problems_, &std::string::empty) ? "" : all_problems();
}

std::vector<DeviceStatus> Dispatcher::describe() const {
  const std::scoped_lock lock(mutex_);
  std::vector<DeviceStatus> devices(problems_.size());
  for (const Worker& worker : workers_) {
    const groth16::DeviceInfo info = worker.lane->info();
    DeviceStatus& device = devices[worker.lane->device()];
    if (device.lanes.empty()) {
      device = {.is_gpu = info.is_gpu,
                .ordinal = info.ordinal,
                .name = info.name,
                .total_bytes = info.total_bytes,
                .free_bytes = info.free_bytes};
    }
    device.limit_bytes += info.limit_bytes;
    device.used_bytes += info.used_bytes;
    device.peak_bytes = std::max(device.peak_bytes, info.peak_bytes);

    LaneStatus& lane = device.lanes.emplace_back(worker.lane->name());
    device.problem = problems_[worker.lane->device()];
    if (!worker.batch || !worker.batch->job) continue;
    lane.job = worker.batch->job->label().id;
    lane.kind = worker.batch->job->label().kind;
    lane.busy = Clock::now() - worker.busy_since;
    if (worker.index >= worker.batch->first_partition) {
      lane.partition = static_cast<int>(worker.index - worker.batch->first_partition);
    }
  }
  return devices;
}

void Dispatcher::describe_waits(std::vector<JobStatus>& jobs) const {
  const std::scoped_lock lock(mutex_);
  for (const auto& [rank, batch] : batches_) {
    // A try that fails is over at once.
    const bool has_got_going = std::ranges::any_of(workers_, [&](const Worker& worker) {
      return worker.batch && worker.batch->job == batch->job &&
             Clock::now() - worker.busy_since > kLongestRetry;
    });
    if (!batch->short_since || batch->yields || has_got_going) continue;
    const auto job = std::ranges::find(jobs, batch->job->label().id, &JobStatus::id);
    if (job != jobs.end()) job->waiting_for = batch->shortage;
  }
  const auto file = ReadInProgress::stuck_for(kSlowRead);
  for (const Worker& worker : workers_) {
    if (!file || !worker.batch || !worker.batch->job || worker.silence < kSlowRead) continue;
    const auto job = std::ranges::find(jobs, worker.batch->job->label().id, &JobStatus::id);
    if (job != jobs.end()) job->waiting_for = "the disk, to read " + file->string();
  }
}

}  // namespace filprove::engine
