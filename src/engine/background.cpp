#include "engine/background.h"

#include <atomic>
#include <thread>

namespace filprove::engine {
namespace {

constexpr std::chrono::milliseconds kLookForIdleness{20};

// A lane's work, which also stops when a job arrives.
class IdleWork : public Work {
 public:
  IdleWork(const JobQueue& queue, Work& lane) : queue_(queue), lane_(lane) {}

  void checkpoint() override {
    lane_.checkpoint();
    if (queue_.idle_since()) return;
    gave_way_ = true;
    fail(Fault::kCancelled, "a job has come");
  }
  [[nodiscard]] bool gave_way() const { return gave_way_; }

 private:
  const JobQueue& queue_;
  Work& lane_;
  std::atomic<bool> gave_way_ = false;
};

// Ranks behind everything, shows on its lane by name, and leaves no records.
std::shared_ptr<Job> background_job(JobQueue& queue, filecoin::CircuitId id) {
  Timeline unused({});
  const Rank last = queue.next_rank(Priority::kDefault);  // which no job keeps, and is the lowest
  auto job = std::make_shared<Job>(
      Job::Label{"derive " + id.name(), id.kind, last, 0, /*waits_for_cards=*/false}, unused,
      nullptr);
  job->close();
  return job;
}

// Returns false if it gave way to a job.
bool try_piece(Services& services, const std::shared_ptr<Job>& job,
               const groth16::ProgramCall& call) {
  const auto done = std::make_shared<std::atomic<bool>>(false);
  Tasks task{.job = job, .yields = true};
  for (Lane* lane : services.dispatcher.lanes()) {
    // Always the same lane if it can be, so that only one card holds scratch memory for it.
    if (!lane->is_urgent()) task.lanes.push_back({lane, UINT64_MAX - lane->device()});
  }
  task.run = [&queue = services.queue, call, done](size_t /*index*/, Lane& lane, Work& work) {
    IdleWork idle(queue, work);
    try {
      idle.checkpoint();
      lane.with_room([&](groth16::Backend& backend) { call.run_on(backend, idle); });
      *done = true;
    } catch (const Error& error) {
      if (error.fault() != Fault::kCancelled || !idle.gave_way()) throw;
    }
  };
  Dispatcher::Pending(services.dispatcher, std::move(task)).wait();
  return *done;
}

}  // namespace

std::unique_ptr<keys::Deriver> start_deriving(Services& services) {
  const Settings& settings = services.settings;
  if (settings.derive.empty()) return nullptr;
  const auto run = [&services, job = std::shared_ptr<Job>()](filecoin::CircuitId id,
                                                             const groth16::ProgramCall& call,
                                                             const std::stop_token& stop) mutable {
    if (!job || job->label().id != "derive " + id.name()) job = background_job(services.queue, id);
    const std::stop_callback cancels(stop, [&] { job->cancel("deriving has stopped"); });
    while (!services.queue.idle_since() || !try_piece(services, job, call)) {
      job->checkpoint();
      std::this_thread::sleep_for(kLookForIdleness);
    }
  };
  return std::make_unique<keys::Deriver>(
      keys::Deriver::Settings{settings.keys, settings.derive, settings.key_scan_interval,
                              settings.derive_retry},
      services.catalog.keys, run);
}

}  // namespace filprove::engine
