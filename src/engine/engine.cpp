#include "engine/engine.h"

#include <absl/strings/str_format.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#include <algorithm>
#include <random>

#include "base/cause.h"
#include "engine/run/runner.h"

namespace filprove::engine {
namespace {

using filecoin::CircuitId;
using Turn = Runner::Turn;

constexpr size_t kMaxIdBytes = 256;
constexpr std::chrono::seconds kWaitForFirstScan{2};
// How long drain() gives cancelled jobs to reach a checkpoint.
constexpr std::chrono::seconds kGraceAfterCancel{5};

Error shut_down() {
  return {Fault::kCancelled, Cause::kStopping, "the daemon shut down before the job was done"};
}

uint64_t request_bytes(const filecoin::Request& request) {
  uint64_t bytes = request.vanilla_proof.size() + request.randomness.size() +
                   request.comm_r_old.size() + request.comm_r_new.size() +
                   request.comm_d_new.size();
  for (const std::string& proof : request.vanilla_proofs)
    bytes += sizeof(std::string) + proof.size();
  return bytes;
}

std::string random_uuid() {
  std::random_device random;
  return absl::StrFormat("%08x-%04x-4%03x-%04x-%04x%08x", random(), random() & 0xffff,
                         random() & 0xfff, 0x8000 | (random() & 0x3fff), random() & 0xffff,
                         random());
}

bool has_no_jobs(const core::State& state) {
  return std::ranges::none_of(state.jobs, [](const auto& entry) {
    return entry.second.is_callers() && entry.second.is_unfinished();
  });
}

// Throws the job's error. `work` may stop the job even while no task is at it.
const Outcome& await(const Ticket& ticket, Work* work) {
  try {
    while (work != nullptr && ticket.wait_for(std::chrono::milliseconds(50)) == nullptr) {
      work->checkpoint();
    }
  } catch (const std::exception& error) {
    ticket.cancel(error.what());
    if (ticket.wait().error) throw;
  }
  if (ticket.wait().error) throw Error(*ticket.wait().error);
  return ticket.wait();
}

KeyStatus key_in(const Status& status, CircuitId id) {
  const auto found = std::ranges::find(status.keys, id, &KeyStatus::circuit);
  return found == status.keys.end() ? KeyStatus() : *found;
}

}  // namespace

struct Admission::Place {
  Place(Runner& its_runner, std::shared_ptr<Job> its_call)
      : runner(its_runner), call(std::move(its_call)) {}
  Place(const Place&) = delete;
  Place& operator=(const Place&) = delete;
  ~Place() {
    if (call->is_accepted()) return;
    const Turn turn(runner);
    runner.step(core::Withdrawn{call->id()});
    runner.entries_.erase(call->id());
  }

  Runner& runner;
  const std::shared_ptr<Job> call;
};

void Admission::when_decided(Callback callback) const {
  place_->call->when_decided(std::move(callback));
}

void Admission::give_up(Ending ending, const Error& error) {
  if (place_) place_->runner.post(core::Withdrawn{place_->call->id(), ending, error});
  place_.reset();
}

const std::string& Ticket::id() const { return job_->name(); }
size_t Ticket::position() const { return job_->position(); }
const Outcome& Ticket::wait() const { return job_->wait(); }
const Outcome* Ticket::wait_for(Clock::duration limit) const { return job_->wait_for(limit); }
bool Ticket::cancel(const std::string& reason) const { return stop({Fault::kCancelled, reason}); }
bool Ticket::time_out(const std::string& reason) const {
  return stop({Fault::kCancelled, Cause::kDeadline, reason});
}

bool Ticket::stop(const Error& error) const {
  if (job_->wait_for({}) != nullptr) return false;  // its engine may have gone since
  const Turn turn(*runner_);
  const bool has_ended = !runner_->entries_.contains(job_->id());
  runner_->step(core::Cancelled{job_->id(), error});
  return !has_ended;
}

Subscription Ticket::when_ended(std::function<void(const Outcome&)> callback) const {
  return std::make_unique<Subscription::element_type>(
      job_->end_token(), [job = job_, callback = std::move(callback)] { callback(job->wait()); });
}

Engine::Engine(Settings settings, std::vector<Device> devices, telemetry::Observers observers,
               Catalog catalog)
    : runner_(std::make_unique<Runner>(std::move(settings), std::move(devices),
                                       std::move(observers), std::move(catalog))) {
  const auto limit = std::max<Duration>(kWaitForFirstScan, runner_->settings_.key_patience);
  runner_->wait_until([](const core::State& state) { return state.has_surveyed; },
                      Clock::now() + limit);
}

Engine::~Engine() {
  if (runner_->shut_down()) return;
  [[maybe_unused]] const Runner* const left_to_its_thread = runner_.release();
#ifdef __SANITIZE_ADDRESS__
  __lsan_ignore_object(left_to_its_thread);
#endif
}

Admission Engine::admit(Application application) {
  application.request_id.resize(std::min(application.request_id.size(), kMaxIdBytes));
  Admission admission;
  const Turn turn(*runner_);
  const core::JobId id = ++runner_->last_job_;
  const auto call = std::make_shared<Job>(id, application, &runner_->timeline_);
  admission.place_ = std::make_shared<Admission::Place>(*runner_, call);
  runner_->entries_[id].job = call;
  runner_->step(core::Applied{id, application.kind, application.bytes,
                              std::move(application.request_id), application.wait});
  return admission;
}

Ticket Engine::submit(Submission submission, Admission admission) {
  const auto request = std::make_shared<const filecoin::Request>(std::move(submission.request));
  const Application application{request->kind, request_bytes(*request), submission.request_id,
                                Wait::kNever, submission.origin};
  return begin(application, std::move(admission),
               [&](const std::shared_ptr<Job>& job, auto& entry) {
                 job->submit(submission.observer, submission.origin,
                             runner_->settings_.keep_requests ? request : nullptr);
                 entry.proof = std::make_shared<Proof>(runner_->catalog_, job, request);
                 entry.keeps_result = submission.keep_result;
                 return core::Submitted{.priority = submission.priority};
               });
}

Ticket Engine::submit(PieceJob job, Admission admission) {
  const Application application{job.kind, 0, job.request_id, Wait::kNever, job.origin};
  return begin(
      application, std::move(admission), [&](const std::shared_ptr<Job>& call, auto& entry) {
        call->submit(job.observer, job.origin, nullptr);
        entry.run = std::move(job.run);
        return core::Submitted{.purpose = core::Purpose::kPieces, .host_bytes = job.host_bytes};
      });
}

template <class Fill>
Ticket Engine::begin(const Application& application, Admission admission, const Fill& fill) {
  // Only the admission that was granted for this kind counts. Otherwise it applies without waiting.
  for (bool is_last_try = !admission;; is_last_try = true) {
    if (is_last_try) {
      admission = {};
      admission = admit(application);
    }
    const std::shared_ptr<Job> job = admission.place_->call;
    {
      const Turn turn(*runner_);
      const auto& jobs = runner_->core_->state().jobs;
      const auto call = jobs.find(job->id());
      if (call == jobs.end() || call->second.state != core::JobState::kReading ||
          call->second.kind != application.kind) {
        if (!is_last_try) continue;
      } else if (const size_t bytes = application.request_id.size(); bytes > kMaxIdBytes) {
        runner_->step(core::Withdrawn{
            job->id(), Ending::kRefused,
            Error(Fault::kInput,
                  concat("the request id has ", bytes, " bytes, and the limit is ", kMaxIdBytes))});
      } else {
        core::Submitted submitted = fill(job, runner_->entries_.at(job->id()));
        submitted.job = job->id();
        submitted.bytes = application.bytes;
        submitted.name = application.request_id.empty() ? random_uuid() : application.request_id;
        while (runner_->by_name_.contains(submitted.name)) submitted.name += concat('#', job->id());
        runner_->step(submitted);
      }
    }
    if (!job->is_accepted()) throw Error(*job->wait().error);
    return {*runner_, job};
  }
}

Outcome Engine::prove(Submission submission) {
  Work* const observer = submission.observer;
  return await(submit(std::move(submission)), observer);
}

std::optional<Ticket> Engine::find(const std::string& id) const {
  const Lock lock(runner_->mutex_);
  runner_->forget_results();
  const auto found = runner_->by_name_.find(id);
  if (found == runner_->by_name_.end()) return std::nullopt;
  return Ticket(*runner_, found->second);
}

bool Engine::preload(CircuitId id, Work& work) {
  const KeyStatus before = key_in(status(), id);
  std::shared_ptr<Job> job;
  {
    const Turn turn(*runner_);
    job = std::make_shared<Job>(++runner_->last_job_, Application{id.kind}, &runner_->timeline_);
    job->submit(&work, {}, nullptr);
    runner_->entries_[job->id()].job = job;
    runner_->step(core::PreloadAsked{job->id(), id});
  }
  await(Ticket(*runner_, job), &work);

  // The rest arrives in the background, and holds up no worker.
  Workers workers;
  core::KeyId key = 0;
  {
    const Lock lock(runner_->mutex_);
    workers = runner_->workers_;
    key = runner_->core_->state().circuits.at(id).open;
  }
  for (const std::shared_ptr<Worker>& worker : workers) {
    while (worker && worker->is_loading(key)) {
      const Status now = status();
      work.progress("pinning the key", key_in(now, id).host_bytes, now.memory.key_bytes);
      work.checkpoint();
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  }
  const KeyStatus after = key_in(status(), id);
  return before.idle && before.derived == after.derived &&
         before.device_bytes >= after.device_bytes && before.host_bytes >= after.host_bytes;
}

void Engine::preload_urgent_key(Work& work) {
  while (!runner_->wait_until([](const core::State& state) { return state.has_surveyed; },
                              Clock::now() + std::chrono::milliseconds(50))) {
    work.checkpoint();
  }
  std::vector<CircuitId> found;
  for (const KeyStatus& key : status().keys) {
    if (key.state != keys::KeyState::kMissing) found.push_back(key.circuit);
  }
  if (const std::optional<CircuitId> id = core::urgent_key(found)) preload(*id, work);
}

std::optional<uint64_t> Engine::evict(CircuitId id) {
  const KeyStatus before = key_in(status(), id);
  core::KeyId key = 0;
  {
    const Turn turn(*runner_);
    const auto& circuits = runner_->core_->state().circuits;
    if (circuits.contains(id)) key = circuits.at(id).open;
    if (key == 0) return std::nullopt;
    runner_->step(core::EvictAsked{id});
    if (circuits.at(id).open == key)
      fail(Fault::kResource, "the key for ", id.name(), " is in use");
  }
  runner_->wait_until([&](const core::State& state) {
    return std::ranges::none_of(state.workers, [&](const core::Worker& worker) {
      return worker.holdings.keys.contains(key) &&
             (worker.task == 0 || !state.tasks.at(worker.task).is_abandoned);
    });
  });
  return before.device_bytes + before.host_bytes;
}

void Engine::tune(const groth16::Tuning& tuning) {
  {
    const Turn turn(*runner_);
    runner_->tuning_ = tuning;
    runner_->step(core::Reconfigured());
  }
  runner_->wait_until([](const core::State& state) {
    return std::ranges::none_of(state.workers, &core::Worker::needs_settings);
  });
}

void Engine::use_derived_keys(bool use) { runner_->post(core::DerivedKeysAllowed{use}); }
void Engine::pause_sealing(bool is_paused) { runner_->post(core::SealingPaused{is_paused}); }
void Engine::make_way(bool is_asked) { runner_->post(core::WayAsked{is_asked}); }
void Engine::stop_background_work() { runner_->post(core::BackgroundStopped()); }
void Engine::restrict_to(Intake intake) { runner_->post(core::IntakeRestricted{intake}); }
void Engine::cancel_sealing() { runner_->post(core::AllCancelled{kSealing, shut_down()}); }

void Engine::drain(Clock::duration limit) {
  stop_background_work();
  restrict_to(Intake::kNone);
  if (runner_->wait_until(has_no_jobs, Clock::now() + limit)) return;
  runner_->post(core::AllCancelled{kUrgent, shut_down()});
  runner_->wait_until(has_no_jobs, Clock::now() + kGraceAfterCancel);
}

std::string Engine::problem() const {
  const Lock lock(runner_->mutex_);
  return no_card_left(runner_->core_->state());
}

void Engine::report_obstacle(std::string reason) {
  const Lock lock(runner_->mutex_);
  runner_->obstacle_ = std::move(reason);
}

void Engine::report_link(LinkStatus link) {
  const Lock lock(runner_->mutex_);
  const std::string name = link.name;
  runner_->links_[name] = std::move(link);
}

void Engine::report_predecessor(Status status) {
  const Lock lock(runner_->mutex_);
  runner_->predecessor_ = std::move(status);
}

std::optional<Clock::time_point> Engine::idle_since() const {
  const Lock lock(runner_->mutex_);
  const core::State& state = runner_->core_->state();
  return has_no_jobs(state) ? std::optional(state.last_end) : std::nullopt;
}

KeyHistory Engine::key_history() const {
  const Lock lock(runner_->mutex_);
  return runner_->core_->state().history;
}

Status Engine::status() const {
  Status status;
  Workers workers;
  std::vector<std::pair<core::KeyId, uint64_t>> open;  // of each of status.keys, with its bytes
  {
    const Lock lock(runner_->mutex_);
    const core::State& state = runner_->core_->state();
    std::vector<core::JobId> ids;
    status = core::describe(state, Clock::now(), &ids);
    for (size_t i = 0; i < ids.size(); ++i)
      runner_->entries_.at(ids[i]).job->describe(status.jobs[i]);
    for (const KeyStatus& key : status.keys) {
      const core::KeyId id = state.circuits.at(key.circuit).open;
      open.emplace_back(id, id != 0 ? state.keys.at(id).bytes : 0);
    }
    status.add(runner_->predecessor_);
    status.obstacle = runner_->obstacle_;
    for (const auto& [name, link] : runner_->links_) status.links.push_back(link);
    workers = runner_->workers_;
  }
  status.uptime = Clock::now() - runner_->started_;

  // A back end's memory also changes between the events of the core.
  Workers live;
  for (core::WorkerId id = 0; id < workers.size(); ++id) {
    DeviceStatus& device = status.devices[core::card_of(id)];
    const cuda::Card& card = runner_->devices_[core::card_of(id)].card;
    const groth16::DeviceInfo info =
        workers[id] ? workers[id]->backend().info()
                    : groth16::DeviceInfo{true, card.ordinal, card.name, card.total_bytes};
    device.used_bytes += info.used_bytes;
    device.peak_bytes = std::max(device.peak_bytes, info.peak_bytes);
    if (workers[id] && device.problem.empty()) live.push_back(workers[id]);
    if (core::is_urgent(id)) continue;
    device.is_gpu = info.is_gpu;
    device.ordinal = info.ordinal;
    device.name = info.name;
    device.pci_address = card.pci_address;
    device.uuid = card.uuid;
    device.total_bytes = info.total_bytes;
    device.free_bytes = info.free_bytes;
    device.tuning = info.tuning;
  }
  for (size_t index = 0; index < open.size(); ++index) {
    const auto [id, bytes] = open[index];
    KeyStatus& key = status.keys[index];
    const groth16::Footprint total = footprint_on(live, id);
    key.device_bytes = total.device_bytes;
    key.host_bytes = total.host_bytes;
    for (const std::shared_ptr<Worker>& worker : live) {
      const auto [on_device, on_host] = worker->footprint(id);
      if (on_device + on_host == 0) continue;
      const bool is_whole = (worker->backend().info().is_gpu ? on_device : on_host) >= bytes;
      key.tier = std::min(key.tier, is_whole ? Tier::kHot : Tier::kWarm);
    }
  }
  return status;
}

telemetry::TimelinePage Engine::timeline(uint64_t cursor) const {
  return runner_->timeline_.page(cursor);
}

Clock::time_point Engine::started() const { return runner_->started_; }

}  // namespace filprove::engine
