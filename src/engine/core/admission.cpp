// A queue slot and request memory are taken before a request is read, and held until its job ends.
// Those who find none wait their turn, which costs nothing while the request is with its sender.
#include "base/bytes.h"
#include "engine/core/rules.h"

namespace filprove::engine::core {
namespace {

// Six times a real WinningPoSt. Anything larger that calls itself one takes WindowPoSt's room.
constexpr uint64_t kMaxUrgentBytes = kMiB;
constexpr size_t kMaxFailures = 20;

}  // namespace

void Rules::on(const Applied& applied) {
  Job& call = s_.jobs[applied.job] = {.id = applied.job,
                                      .name = applied.name,
                                      .kind = applied.kind,
                                      .since = now_,
                                      .wait = applied.wait,
                                      .slot_class = class_of(applied.kind),
                                      .request_bytes = applied.bytes};
  if (call.slot_class == kUrgent && applied.bytes > kMaxUrgentBytes) call.slot_class = kPost;
  call.came_in_drain = s_.intake != Intake::kAll || s_.is_sealing_paused;
}

void Rules::on(const Withdrawn& withdrawn) {
  Job* const call = find(withdrawn.job);
  if (call != nullptr && call->state <= JobState::kReading) {
    dismiss(*call, withdrawn.ending, withdrawn.error);
  }
}

void Rules::on(const Submitted& submitted) {
  Job& job = s_.jobs.at(submitted.job);
  if (const std::string why = no_card_left(s_); !why.empty()) {
    return dismiss(job, Ending::kRefused, Error(Fault::kDevice, "no device is left: " + why));
  }
  if (s_.intake == Intake::kNone) {
    return dismiss(job, Ending::kRefused, explain(s_, job, Objection::kDraining));
  }
  s_.slots[job.slot_class].bytes += submitted.bytes - job.request_bytes;
  job.request_bytes = submitted.bytes;
  job.purpose = submitted.purpose;
  job.name = submitted.name;
  job.bytes_needed = submitted.host_bytes;
  const bool has_priority = submitted.priority != Priority::kDefault;
  accept(job, has_priority ? submitted.priority : default_priority(job.kind));
  enter(job, job.purpose == Purpose::kProof ? JobState::kQueued : JobState::kAwaitingTurn);
}

void Rules::on(const IntakeRestricted& restricted) {
  s_.intake = std::max(s_.intake, restricted.intake);
}

void Rules::admit_calls() {
  std::array<size_t, kJobClasses> waiting{};
  for (auto& [id, call] : s_.jobs) {
    if (call.state != JobState::kWaiting) continue;
    size_t& ahead = waiting[call.slot_class];
    const std::optional<Objection> objection = objection_to(s_, call, ahead == 0);
    if (!objection) {
      ++s_.slots[call.slot_class].jobs;
      s_.slots[call.slot_class].bytes += call.request_bytes;
      enter(call, JobState::kReading);
      actions_.emplace_back(Admit{id});
    } else if (const std::optional<Error> error = refusal(call, *objection, ahead)) {
      dismiss(call, Ending::kRefused, error);
    } else {
      ++ahead;
      if (std::exchange(call.has_waited, true)) continue;
      log(call.slot_class == kSealing ? LogLevel::kInfo : LogLevel::kWarn, "call waits",
          {{"job", call.name}, {"reason", explain(s_, call, *objection).what()}});
    }
  }
}

// Nothing if the call may wait for the objection to pass.
std::optional<Error> Rules::refusal(const Job& call, Objection objection, size_t ahead) {
  const auto with = [&](const std::string& more) {
    const Error error = explain(s_, call, objection);
    return Error(error.fault(), error.cause(), error.what() + more);
  };
  const bool is_closed = objection == Objection::kDraining && s_.intake != Intake::kPostFirst;
  const bool has_no_slots = objection == Objection::kNoSlot && s_.slots[call.slot_class].jobs == 0;
  if (is_closed || has_no_slots || call.wait == Wait::kNever) return with("");
  if (call.wait == Wait::kUnlimited) return std::nullopt;
  if (!call.has_waited && ahead >= settings_.max_waiting_calls) {
    return with(concat(", and ", ahead, " calls wait already (queue.max_waiting_calls)"));
  }
  if (!is_due(call.since + settings_.max_wait)) return std::nullopt;
  return with("; the call has waited for " + format_duration(settings_.max_wait) +
              " (queue.max_wait)");
}

void Rules::dismiss(Job& call, Ending ending, const std::optional<Error>& error) {
  if (call.state == JobState::kReading) free_slot(call);
  enter(call, JobState::kEnded);
  if (!error) return;
  count(call, ending, error);
  actions_.emplace_back(End{call.id, /*was_accepted=*/false, ending, error});
}

void Rules::free_slot(const Job& job) {
  --s_.slots[job.slot_class].jobs;
  s_.slots[job.slot_class].bytes -= job.request_bytes;
}

void Rules::count(const Job& job, Ending ending, const std::optional<Error>& error) {
  Counts& counts = s_.counts[job.kind];
  if (ending == Ending::kDone) ++counts.completed;
  if (ending == Ending::kCancelled) ++counts.cancelled;
  if (ending == Ending::kRefused) ++counts.refused;
  if (ending == Ending::kTimedOut) ++counts.timed_out;
  if (ending != Ending::kFailed && ending != Ending::kTimedOut) return;
  ++counts.failed;
  s_.failures.emplace_front(job.name, job.kind, error->fault(), error->what(), now_);
  if (s_.failures.size() > kMaxFailures) s_.failures.pop_back();
}

}  // namespace filprove::engine::core
