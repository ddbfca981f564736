// Turns requests into verified proofs, on any number of devices, in order of priority.
//
// Every span goes to the log as it ends, and every job ends with one summary line. All methods are
// safe from any thread.
#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "engine/admission.h"
#include "engine/catalog.h"
#include "engine/devices.h"
#include "engine/outcome.h"
#include "engine/piece_job.h"
#include "engine/settings.h"
#include "engine/status.h"
#include "telemetry/timeline.h"

namespace filprove::engine {

// Keeps a callback of Ticket::when_ended registered. Dropping it waits for that callback if another
// thread is running it.
using Subscription = std::unique_ptr<std::stop_callback<std::function<void()>>>;

// A handle on one job. Dropping it does not stop the job.
class Ticket {
 public:
  Ticket(Runner& runner, std::shared_ptr<Job> job) : runner_(&runner), job_(std::move(job)) {}

  // The request id, with a suffix if a job that Engine::find knows has it, or a UUID for none.
  [[nodiscard]] const std::string& id() const;
  // How many unfinished jobs were ahead of it when it came.
  [[nodiscard]] size_t position() const;
  // Calls back once: on the thread that ends the job, with no lock held, or here and now if it has
  // ended. The callback must neither block nor throw.
  [[nodiscard]] Subscription when_ended(std::function<void(const Outcome&)> callback) const;
  // The outcome lives as long as the ticket.
  [[nodiscard]] const Outcome& wait() const;
  // Null if the job has not ended in time.
  [[nodiscard]] const Outcome* wait_for(Clock::duration limit) const;
  // Whether the job had not ended yet. `reason` becomes its error.
  bool cancel(const std::string& reason = "the job was cancelled") const;  // NOLINT(*-nodiscard)
  // The same, for a deadline that has passed. The job is recorded as timed out.
  bool time_out(const std::string& reason) const;  // NOLINT(*-nodiscard)

 private:
  [[nodiscard]] bool stop(const Error& error) const;

  Runner* runner_;
  std::shared_ptr<Job> job_;
};

class Engine {
 public:
  // The observers must outlive the engine.
  Engine(Settings settings, std::vector<Device> devices, telemetry::Observers observers = {},
         Catalog catalog = Catalog::filecoin());
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  // Cancels all jobs and waits for them.
  ~Engine();

  // Asks for room in the queue before a request is read. Never waits: the admission calls back.
  Admission admit(Application application);
  // Never waits. Without an admission that was granted, throws kResource when the queue is full and
  // kMachine while draining. Throws kDevice when no device is left. All other errors arrive in the
  // outcome.
  Ticket submit(Submission submission, Admission admission = {});
  Ticket submit(PieceJob job, Admission admission = {});
  // Submits and waits; throws the job's error.
  Outcome prove(Submission submission);
  // An unfinished job, or a finished one whose result is kept.
  [[nodiscard]] std::optional<Ticket> find(const std::string& id) const;

  // Brings as much of the key into memory as fits, on every device, at the cost of idle keys.
  // Returns whether there was nothing to do. `work` gets progress and spans, and may stop it.
  bool preload(filecoin::CircuitId id, Work& work);
  // The same for the WinningPoSt key that a daemon keeps ready, if the folder has one.
  void preload_urgent_key(Work& work);
  // Frees the key's memory and closes it. Returns the bytes freed, or nothing if it was not open.
  // Throws kResource while jobs use it.
  std::optional<uint64_t> evict(filecoin::CircuitId id);

  // Both hold for jobs submitted afterwards. Call preload() next to keep the change of residency
  // out of the first job's time.
  void tune(const groth16::Tuning& tuning);
  void use_derived_keys(bool use);

  // While it is paused, new calls for sealing are refused. Those that came before are served.
  void pause_sealing(bool is_paused);
  // While this is asked, the cards' memory is left to another daemon, except for our own PoSt.
  void make_way(bool is_asked);
  // The first steps of a drain.
  void stop_background_work();
  void restrict_to(Intake intake);
  void cancel_sealing();
  // Refuses new jobs from now on, waits up to `limit` for the others, then cancels what is left.
  void drain(Clock::duration limit);
  // Empty while a device is left; otherwise why there is none.
  [[nodiscard]] std::string problem() const;
  // For Status::unready: what keeps jobs from reaching the engine. Empty when nothing does.
  void report_obstacle(std::string reason);
  // For Status::links. It replaces the last report of the same name.
  void report_link(LinkStatus link);
  // For status: the jobs, counts and failures of the daemon that this one has replaced.
  void report_predecessor(Status status);

  // When the last job ended; nothing while one is unfinished.
  [[nodiscard]] std::optional<Clock::time_point> idle_since() const;
  [[nodiscard]] Status status() const;
  [[nodiscard]] KeyHistory key_history() const;
  [[nodiscard]] telemetry::TimelinePage timeline(uint64_t cursor = 0) const;
  [[nodiscard]] Clock::time_point started() const;

 private:
  template <class Fill>
  Ticket begin(const Application& application, Admission admission, const Fill& fill);

  std::unique_ptr<Runner> runner_;
};

}  // namespace filprove::engine
