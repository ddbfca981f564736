// One step of the core. An event only changes facts. Then every rule looks at the facts, again and
// again until none has anything left to do. So no rule depends on the order of events, and a new
// rule is a new function that settle() calls.
#pragma once

#include "base/cause.h"
#include "engine/core/core.h"

namespace filprove::engine::core {

class Rules {
 public:
  Rules(State& state, Time now) : s_(state), settings_(state.settings), now_(now) {}

  Actions apply(const Event& event) &&;
  void open_card(size_t card, const CardFacts& facts);

 private:
  // core.cpp: tasks, and what all rules use.
  void settle();
  void on(const Tick& /*tick*/) {}
  void on(const TaskEnded& ended);
  void on(const Silent& silent);
  void on(const ShutDown& /*shut_down*/);
  TaskId start(Task task, std::optional<keys::LoadOrder> order = {});
  void stop(TaskId task);
  void abandon(Running& task, const std::optional<Error>& error);
  void enter(Job& job, JobState state);
  // Whether the time has come. If not, the core is woken then.
  bool is_due(Time time);
  Job* find(JobId id);
  void log(LogLevel level, std::string message, std::vector<LogField> fields = {});

  // admission.cpp: queue slots.
  void on(const Applied& applied);
  void on(const Withdrawn& withdrawn);
  void on(const Submitted& submitted);
  void on(const IntakeRestricted& restricted);
  void on(const SealingPaused& paused) { s_.is_sealing_paused = paused.is_paused; }
  void admit_calls();
  std::optional<Error> refusal(const Job& call, Objection objection, size_t ahead);
  void dismiss(Job& call, Ending ending, const std::optional<Error>& error);
  void free_slot(const Job& job);
  void count(const Job& job, Ending ending, const std::optional<Error>& error);

  // jobs.cpp: from a request to its end.
  void on(const Cancelled& cancelled);
  void on(const AllCancelled& cancelled);
  void on(const Offered& offered);
  void accept(Job& job, Priority priority);
  void advance_jobs();
  [[nodiscard]] bool should_read_ahead(const Job& job) const;
  void advance_working(Job& job);
  bool place(Job& job);
  void begin_work(Job& job);
  void host_task_ended(Job& job, const Running& task, const TaskEnded& ended);
  void fail_or_restart(Job& job, const Error& error);
  void restart(Job& job, const Error& if_hopeless);
  void close(Job& job, std::optional<Error> error = {});
  void halt_tasks(Job& job);
  void end(Job& job);

  // diagnosis.cpp: why a proof failed verification.
  void advance_diagnosis(Job& job);
  void order_trials(Job& job, bool derived);
  void conclude(Job& job);

  // keys.cpp: key files, open keys and verdicts.
  void on(const EvictAsked& asked);
  void on(const DerivedKeysAllowed& allowed);
  void tend_keys();
  void scanned(const Scanned& scan);
  void looked(const Running& task, const TaskEnded& ended);
  void measured(const Running& task, const TaskEnded& ended);
  [[nodiscard]] std::vector<WorkerId> unmeasured(const Circuit& circuit) const;
  [[nodiscard]] bool is_measuring() const;
  void await_key(Job& job);
  void take_key(Job& job);
  void drop_key(Job& job);
  void retire(KeyId key);
  void condemn(CircuitId circuit, keys::FileId file, const std::string& reason);
  void distrust_derived(KeyId key, const std::string& reason);
  void enforce_verdicts(Circuit& circuit);
  void blame(KeyId key, const Error& error);

  // memory.cpp: the host's memory.
  void grant_memory();
  [[nodiscard]] Job* first_awaiting_memory() const;
  [[nodiscard]] uint64_t shortage(uint64_t bytes, JobClass of) const;
  void hold(Job& job, uint64_t bytes);
  [[nodiscard]] CopyId copy_of(KeyId key, WorkerId worker) const;
  [[nodiscard]] bool can_shrink(KeyId key, WorkerId worker) const;
  [[nodiscard]] std::optional<Task> shrinking_for(const Job& job) const;
  [[nodiscard]] std::optional<Task> sizing_for(const Job& job, WorkerId worker) const;
  void resized(const Running& task, const TaskEnded& ended);

  // dispatch.cpp: what each worker does next.
  void dispatch();
  void offer(Job& job);
  std::optional<Task> task_for(const Job& job, WorkerId worker);
  [[nodiscard]] std::vector<JobId> guests_of(const Job& job, WorkerId worker) const;
  bool should_yield(const Running& task);
  [[nodiscard]] bool has_unfinished(JobClass from) const;

  // cards.cpp: cards, and the room on them.
  void on(const Reconfigured& /*reconfigured*/);
  void on(const WayAsked& asked) { s_.is_way_asked = asked.is_asked; }
  void open_late_cards();
  void lose(size_t card, const std::string& reason);
  [[nodiscard]] std::optional<Task> chore_for(WorkerId worker) const;
  std::optional<Task> idle_chore_for(WorkerId worker);
  [[nodiscard]] bool is_making_way(WorkerId worker) const;
  [[nodiscard]] bool must_make_way(const Job& job, WorkerId worker) const;
  [[nodiscard]] bool is_block_short(WorkerId main) const;
  [[nodiscard]] uint64_t reserve_bytes(WorkerId worker) const;
  [[nodiscard]] Duration min_idle(const Job& job, WorkerId worker) const;
  [[nodiscard]] std::vector<KeyId> idle_keys(WorkerId worker, KeyId except, Duration idle) const;
  struct Room {
    std::vector<KeyId> evict;
    bool is_enough = false;
  };
  [[nodiscard]] Room room_for(const Job& job, WorkerId worker) const;
  [[nodiscard]] bool holds_whole_key(const Job& job, WorkerId worker) const;
  void worker_task_ended(const Running& task, const TaskEnded& ended);
  void warming_ended(Job& job, const Running& task, const TaskEnded& ended);
  void step_ended(Job& job, const Running& task, const TaskEnded& ended);
  void take_back(Job& job, const Task& task);
  bool make_room(Job& job, WorkerId worker, bool at_any_cost);
  void wait_for_room(Job& job, WorkerId worker, const Error& error);

  // background.cpp: what a daemon does unasked.
  void on(const PreloadAsked& asked) { begin_own(asked.job, Purpose::kPreload, asked.circuit); }
  void on(const Progressed& progressed);
  void on(const BackgroundStopped& /*stopped*/);
  void begin_own(JobId id, Purpose purpose, CircuitId circuit);
  void own_job_ended(const Job& job);
  void work_in_background();
  void report_keys(const std::vector<CircuitId>& usable);
  void preload_keys(const std::vector<CircuitId>& usable);
  void check_keys();
  void checked(const Running& task, const TaskEnded& ended);
  void derive_keys();
  void consider_deriving(const Job& job);

  State& s_;
  const Settings& settings_;
  const Time now_;
  Actions actions_;
  std::vector<Job*> order_;  // the jobs that were accepted, by rank
  bool has_changed_ = false;
};

}  // namespace filprove::engine::core
