#include "engine/dispatcher.h"

#include <algorithm>
#include <atomic>

#include "base/bytes.h"
#include "base/log.h"
#include "engine/threads.h"

namespace filprove::engine {
namespace {

constexpr std::chrono::seconds kGraceForLostDevices{2};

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

Dispatcher::Dispatcher(std::vector<std::unique_ptr<Lane>> lanes)
    : problems_(lanes.back()->device() + 1) {
  for (std::unique_ptr<Lane>& lane : lanes) workers_.emplace_back(std::move(lane));
  const std::scoped_lock lock(mutex_);
  for (Worker& worker : workers_) {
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
    return !worker.exited && is_lost(*worker.lane);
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
  try {
    std::optional<Job::Busy> busy;
    if (batch->job) busy.emplace(*batch->job);
    batch->run(index, *worker.lane, work);
  } catch (const Error& thrown) {
    error = std::current_exception();
    if (thrown.fault() == Fault::kDevice) device_error = thrown.what();
  } catch (...) {
    error = std::current_exception();
  }

  lock.lock();
  if (!worker.batch) return;  // it stalled, and the task has gone to another device
  if (!device_error.empty()) take_out(worker.lane->device(), device_error);
  const bool again = error && (work.yielded() || is_lost(*worker.lane));
  if (error && !again) halt(*batch, error);
  release(worker, again);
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
  for (const auto& [rank, batch] : batches_) {
    const Tasks::Candidate* mine = batch->candidate(lane);
    if (mine == nullptr) continue;
    const size_t better_placed = std::ranges::count_if(workers_, [&](const Worker& other) {
      const Tasks::Candidate* theirs = batch->candidate(*other.lane);
      return theirs != nullptr && theirs->preference > mine->preference && !other.batch &&
             !is_lost(*other.lane);
    });
    if (batch->waiting.size() > better_placed) return batch;
  }
  return nullptr;
}

bool Dispatcher::has_better(const Lane& lane, const Batch& batch) const {
  for (const auto& [rank, other] : batches_) {
    if (other.get() == &batch) break;
    if (!other->waiting.empty() && other->candidate(lane) != nullptr) return true;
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
  std::string text;
  for (const std::string& problem : problems_) {
    if (!problem.empty()) text += (text.empty() ? "" : "; ") + problem;
  }
  return text;
}

std::string Dispatcher::problem() const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(problems_, &std::string::empty) ? "" : all_problems();
}

std::vector<DeviceStatus> Dispatcher::describe() const {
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
    const std::scoped_lock lock(mutex_);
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

}  // namespace filprove::engine
