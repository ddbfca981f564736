#include "engine/engine.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>

#include "engine/background.h"
#include "engine/devices/placement.h"
#include "engine/jobs/job_threads.h"
#include "engine/pipeline.h"
#include "engine/upkeep.h"

namespace filprove::engine {
namespace {

// How long drain() gives cancelled jobs to reach a checkpoint.
constexpr std::chrono::seconds kGraceAfterCancel{5};
constexpr const char* kShutDown = "the daemon shut down before the job was done";

void on_every_lane(Dispatcher& dispatcher, const std::function<void(Lane&, Work&)>& run) {
  std::list<Dispatcher::Pending> chores;
  for (Lane* lane : dispatcher.lanes()) chores.emplace_back(dispatcher, chore(*lane, run));
  for (Dispatcher::Pending& pending : chores) pending.wait();
}

KeyStatus describe_key(const Services& services, filecoin::CircuitId id) {
  const auto [entry, key, version] = services.keys.known(id);
  KeyStatus status{.circuit = id,
                   .state = entry.state,
                   .problem = entry.problem,
                   .file_bytes = entry.params_bytes};
  if (!key) return status;
  status.derived = key->key.is_derived();
  status.users = key->users;
  status.idle = key->idle();
  const std::vector<Lane*> lanes = services.dispatcher.lanes();
  const groth16::Footprint total = footprint_on(lanes, *key);
  status.device_bytes = total.device_bytes;
  status.host_bytes = total.host_bytes;
  for (const Lane* lane : lanes) {
    const auto [device_bytes, host_bytes] = lane->footprint(*key);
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
bool Ticket::time_out(const std::string& reason) const {
  return job_->cancel(reason, Cause::kDeadline);
}

Subscription Ticket::when_ended(std::function<void(const Outcome&)> callback) const {
  return std::make_unique<Subscription::element_type>(
      job_->end_token(), [job = job_, callback = std::move(callback)] { callback(job->wait()); });
}

struct Engine::Parts : Services {
  using Services::Services;

  std::mutex obstacle_mutex;
  std::string obstacle;
  std::map<std::string, LinkStatus> links;
  JobThreads job_threads;
  std::jthread housekeeping;
  std::jthread key_watch;
  std::unique_ptr<keys::Deriver> deriver;  // null if there is nothing to derive
  std::jthread card_watch;
};

Engine::Engine(Settings settings, std::vector<Device> devices, telemetry::Observers observers,
               Catalog catalog)
    : parts_(std::make_unique<Parts>(std::move(settings), std::move(devices), std::move(observers),
                                     std::move(catalog))) {
  parts_->housekeeping = start_housekeeping(*parts_);
  parts_->deriver = start_deriving(*parts_);
  const auto load = [this](filecoin::CircuitId id, Work& work) { preload(id, work); };
  parts_->card_watch = start_card_watch(*parts_, load);
  if (parts_->settings.watch_keys) parts_->key_watch = start_key_watch(*parts_, load);
}

Engine::~Engine() {
  parts_->key_watch.request_stop();
  parts_->queue.close();
  parts_->queue.cancel_all("the engine is stopping");
  parts_->job_threads.join_all();
  parts_->key_watch = {};
  parts_->deriver.reset();
  parts_->card_watch = {};
  // Last, since it is what frees the others from a stalled device.
  parts_->housekeeping = {};
  if (!parts_->dispatcher.stop()) std::ignore = parts_.release();
}

Admission Engine::admit(Application application) {
  return parts_->queue.admissions().apply(std::move(application));
}

Ticket Engine::submit(Submission submission, Admission admission) {
  if (const std::string why = problem(); !why.empty()) {
    parts_->queue.refuse(submission, Error(Fault::kDevice, "no device is left: " + why));
  }
  const std::shared_ptr<Job> job = parts_->queue.admit(submission, std::move(admission));
  try {
    auto pipeline = std::make_unique<Pipeline>(*parts_, job, std::move(submission.request));
    parts_->job_threads.start([pipeline = std::move(pipeline)] { pipeline->run(); });
  } catch (const std::exception& error) {
    parts_->queue.finish(
        job, job->close(Error(Fault::kResource, concat("cannot start the job: ", error.what()))));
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
                         parts_->queue.next_rank(Priority::kNormal), 0, /*waits_for_cards=*/false};
  const auto job = std::make_shared<Job>(label, parts_->timeline, &work);
  const absl::Cleanup closes = [&] { job->close(); };
  const KeyStatus before = describe_key(*parts_, id);
  KeyLease key;
  {
    const Job::Busy busy(*job);
    const ScopedSpan span(*job, Phase::kKeyLoad);
    key = parts_->keys.acquire_newest(id, *job);
  }
  const auto lanes = choose_lanes(parts_->dispatcher, *key);
  size_t full_cards = 0;
  for (Dispatcher::Pending& warming :
       start_warming(parts_->dispatcher, job, key.shared(), lanes, {})) {
    try {
      warming.wait();
    } catch (const Error& error) {
      if (error.fault() == Fault::kKey) parts_->keys.blame(*key, error);
      if (error.fault() != Fault::kResource || ++full_cards == lanes.size()) throw;
    }
  }
  wait_for_host_copy(lanes, *key, *job);
  const KeyStatus after = describe_key(*parts_, id);
  return before.idle && before.derived == after.derived &&
         before.device_bytes >= after.device_bytes && before.host_bytes >= after.host_bytes;
}

void Engine::preload_urgent_key(Work& work) {
  // The store's first scan may not have got this far.
  std::vector<filecoin::CircuitId> found;
  for (const filecoin::CircuitId id : filecoin::all_circuits()) {
    std::error_code ignored;
    const keys::KeyFiles files = keys::key_files(parts_->settings.keys, id, parts_->catalog.keys);
    if (exists(files.params, ignored)) found.push_back(id);
  }
  if (const std::optional<filecoin::CircuitId> id = urgent_key(found)) preload(*id, work);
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

void Engine::stop_background_work() {
  if (parts_->deriver) parts_->deriver->request_stop();
}

void Engine::restrict_to(Intake intake) { parts_->queue.admissions().restrict_to(intake); }

void Engine::cancel_sealing() { parts_->queue.cancel_all(kShutDown, kSealing); }

void Engine::drain(Clock::duration limit) {
  stop_background_work();
  parts_->queue.close();
  if (parts_->queue.wait_until_empty(limit)) return;
  parts_->queue.cancel_all(kShutDown);
  parts_->queue.wait_until_empty(kGraceAfterCancel);
}

std::string Engine::problem() const { return parts_->dispatcher.problem(); }

void Engine::report_obstacle(std::string reason) {
  const std::scoped_lock lock(parts_->obstacle_mutex);
  parts_->obstacle = std::move(reason);
}

void Engine::report_link(LinkStatus link) {
  const std::scoped_lock lock(parts_->obstacle_mutex);
  parts_->links[link.name] = link;
}

std::optional<Clock::time_point> Engine::idle_since() const { return parts_->queue.idle_since(); }

Status Engine::status() const {
  Status status{.uptime = Clock::now() - parts_->started,
                .witness_slots = parts_->witness_line.width(),
                .devices = parts_->dispatcher.describe()};
  parts_->late_cards.describe(status.devices);
  parts_->queue.describe(status);
  parts_->dispatcher.describe_waits(status.jobs);
  for (const JobStatus& job : status.jobs) {
    if (!job.waiting_for.empty()) ++status.counts[job.kind].blocked;
  }
  parts_->budget.describe(status.memory);
  for (const filecoin::CircuitId id : filecoin::all_circuits()) {
    const KeyStatus key = describe_key(*parts_, id);
    if (key.state != keys::KeyState::kMissing || key.idle) status.keys.push_back(key);
  }
  if (parts_->deriver) status.derivations = parts_->deriver->status();
  for (keys::DerivationStatus& derivation : status.derivations) {
    if (derivation.state == keys::DerivationStatus::kDeriving && !status.jobs.empty())
      derivation.state = keys::DerivationStatus::kPaused;
  }
  const std::scoped_lock lock(parts_->obstacle_mutex);
  status.obstacle = parts_->obstacle;
  for (const auto& [name, link] : parts_->links) status.links.push_back(link);
  return status;
}

telemetry::TimelinePage Engine::timeline(uint64_t cursor) const {
  return parts_->timeline.page(cursor);
}

Clock::time_point Engine::started() const { return parts_->started; }

}  // namespace filprove::engine
