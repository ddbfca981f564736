#include "engine/engine.h"

#include <algorithm>

#include "engine/job_threads.h"
#include "engine/pipeline.h"
#include "engine/placement.h"
#include "engine/upkeep.h"

namespace filprove::engine {
namespace {

// How long drain() gives cancelled jobs to reach a checkpoint.
constexpr std::chrono::seconds kGraceAfterCancel{5};

void on_every_lane(Dispatcher& dispatcher, const std::function<void(Lane&, Work&)>& run) {
  std::list<Dispatcher::Pending> chores;
  for (Lane* lane : dispatcher.lanes()) chores.emplace_back(dispatcher, chore(*lane, run));
  for (Dispatcher::Pending& pending : chores) pending.wait();
}

KeyStatus describe_key(const Services& services, filecoin::CircuitId id) {
  KeyStatus status{.circuit = id};
  std::error_code missing;
  const uint64_t size = file_size(services.keys.files(id).params, missing);
  status.file_bytes = missing ? 0 : size;
  const std::shared_ptr<OpenKey> key = services.keys.find(id);
  if (!key) return status;
  status.derived = key->key.is_derived();
  status.users = key->users;
  status.idle = key->idle();
  for (const Lane* lane : services.dispatcher.lanes()) {
    const auto [device_bytes, host_bytes] = lane->footprint(*key);
    status.device_bytes += device_bytes;
    status.host_bytes += host_bytes;
    if (device_bytes + host_bytes == 0) continue;
    const bool whole = (lane->is_gpu() ? device_bytes : host_bytes) >= key->key.bytes();
    status.tier = std::min(status.tier, whole ? Tier::kHot : Tier::kWarm);
  }
  return status;
}

}  // namespace

const std::string& Ticket::id() const { return job_->label().id; }
size_t Ticket::position() const { return job_->label().position; }
const Outcome& Ticket::wait() const { return job_->wait(); }
const Outcome* Ticket::wait_for(Clock::duration limit) const { return job_->wait_for(limit); }
bool Ticket::cancel(const std::string& reason) const { return job_->cancel(reason); }

struct Engine::Parts : Services {
  using Services::Services;

  JobThreads job_threads;
  std::jthread housekeeping;
  std::jthread key_watch;
};

Engine::Engine(Settings settings, std::vector<Device> devices, Listener* listener, Catalog catalog)
    : parts_(std::make_unique<Parts>(std::move(settings), std::move(devices), listener,
                                     std::move(catalog))) {
  parts_->housekeeping = start_housekeeping(*parts_);
  if (parts_->settings.watch_keys) {
    parts_->key_watch =
        start_key_watch(*parts_, [this](filecoin::CircuitId id, Work& work) { preload(id, work); });
  }
}

Engine::~Engine() {
  parts_->key_watch.request_stop();
  parts_->queue.close(Error(Fault::kMachine, "the engine is stopping"));
  parts_->queue.cancel_all("the engine is stopping");
  parts_->job_threads.join_all();
  parts_->key_watch = {};
  // Last, since it is what frees the others from a stalled device.
  parts_->housekeeping = {};
  if (!parts_->dispatcher.stop()) std::ignore = parts_.release();
}

Ticket Engine::submit(Submission submission) {
  if (const std::string why = problem(); !why.empty()) {
    fail(Fault::kDevice, "no device is left: ", why);
  }
  const std::shared_ptr<Job> job = parts_->queue.admit(submission);
  try {
    auto pipeline = std::make_unique<Pipeline>(*parts_, job, std::move(submission.request));
    parts_->job_threads.start([pipeline = std::move(pipeline)] { pipeline->run(); });
  } catch (const std::exception& error) {
    Outcome outcome = job->close();
    outcome.error = Error(Fault::kResource, concat("cannot start the job: ", error.what()));
    parts_->queue.finish(job, std::move(outcome));
  }
  return Ticket(job);
}

Outcome Engine::prove(Submission submission) {
  Outcome outcome = submit(std::move(submission)).wait();
  if (outcome.error) throw Error(*outcome.error);
  return outcome;
}

std::optional<Ticket> Engine::find(const std::string& id) const {
  std::shared_ptr<Job> job = parts_->queue.find(id);
  if (!job) return std::nullopt;
  return Ticket(std::move(job));
}

bool Engine::preload(filecoin::CircuitId id, Work& work) {
  // It goes to the lanes that the circuit's jobs will use, but takes its turn as a normal job does.
  const Job::Label label{"preload " + id.name(), id.kind,
                         parts_->queue.next_rank(Priority::kNormal)};
  const auto job = std::make_shared<Job>(label, parts_->timeline, &work);
  const std::shared_ptr<void> closes(nullptr, [&](void*) { job->close(); });
  const KeyStatus before = describe_key(*parts_, id);
  KeyLease key;
  {
    const Job::Busy busy(*job);
    const ScopedSpan span(*job, Phase::kKeyLoad);
    key = parts_->keys.acquire(id, *job);
  }
  const auto lanes = choose_lanes(parts_->dispatcher, **key, default_priority(id.kind));
  for (Dispatcher::Pending& warming : start_warming(parts_->dispatcher, job, *key, lanes, {})) {
    warming.wait();
  }
  const KeyStatus after = describe_key(*parts_, id);
  return before.idle && before.derived == after.derived &&
         before.device_bytes >= after.device_bytes && before.host_bytes >= after.host_bytes;
}

std::optional<uint64_t> Engine::evict(filecoin::CircuitId id) {
  const KeyStatus before = describe_key(*parts_, id);
  if (!parts_->keys.close(id)) return std::nullopt;
  on_every_lane(parts_->dispatcher, [](Lane& lane, Work& /*work*/) { lane.drop_stale(); });
  return before.device_bytes + before.host_bytes;
}

void Engine::tune(const groth16::Tuning& tuning) {
  on_every_lane(parts_->dispatcher, [tuning](Lane& lane, Work& /*work*/) { lane.tune(tuning); });
}

void Engine::use_derived_keys(bool use) { parts_->keys.use_derived(use); }

void Engine::drain(Clock::duration limit) {
  parts_->queue.close(Error(Fault::kMachine, "the daemon is shutting down"));
  if (parts_->queue.wait_until_empty(limit)) return;
  parts_->queue.cancel_all("the daemon shut down before the job was done");
  parts_->queue.wait_until_empty(kGraceAfterCancel);
}

std::string Engine::problem() const { return parts_->dispatcher.problem(); }

std::optional<Clock::time_point> Engine::idle_since() const { return parts_->queue.idle_since(); }

Status Engine::status() const {
  Status status{.uptime = Clock::now() - parts_->started,
                .witness_slots = parts_->witness_line.width(),
                .devices = parts_->dispatcher.describe()};
  parts_->queue.describe(status);
  parts_->budget.describe(status.memory);
  for (const filecoin::CircuitId id : filecoin::all_circuits()) {
    const KeyStatus key = describe_key(*parts_, id);
    if (key.file_bytes > 0 || key.idle) status.keys.push_back(key);
  }
  return status;
}

TimelinePage Engine::timeline(uint64_t cursor) const { return parts_->timeline.page(cursor); }

Clock::time_point Engine::started() const { return parts_->started; }

}  // namespace filprove::engine
