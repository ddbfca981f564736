#include "engine/jobs/admission.h"

#include <algorithm>
#include <utility>

#include "base/bytes.h"
#include "base/cause.h"
#include "base/log.h"

namespace filprove::engine {
namespace {

// A real WinningPoSt request has at most 173 kB. One that is far larger must not crowd them out.
constexpr uint64_t kMaxUrgentBytes = kMiB;

}  // namespace

struct Admissions::Entry {
  Application application;
  Claim claim = kSealing;
  Clock::time_point since = Clock::now();
  bool has_waited = false;
  bool is_decided = false;
  bool holds_room = false;
  std::optional<Error> refusal;
  Admission::Callback callback;
};

struct Admission::Place {
  Place(Admissions& all, std::shared_ptr<Admissions::Entry> mine)
      : admissions(all), entry(std::move(mine)) {}
  Place(const Place&) = delete;
  Place& operator=(const Place&) = delete;
  ~Place() { admissions.leave(entry); }

  Admissions& admissions;
  const std::shared_ptr<Admissions::Entry> entry;
};

void Admission::when_decided(Callback callback) const {
  const std::shared_ptr<Admissions::Entry> entry = place_->entry;
  std::unique_lock lock(place_->admissions.mutex_);
  if (!entry->is_decided) {
    entry->callback = std::move(callback);
    return;
  }
  lock.unlock();
  callback(entry->refusal);
}

void Admission::give_up(Ending ending, const Error& error) {
  if (!place_) return;
  Admissions& admissions = place_->admissions;
  const std::shared_ptr<Admissions::Entry> entry = place_->entry;
  admissions.leave(entry);
  place_.reset();
  if (!entry->refusal) admissions.report_(entry->application, entry->since, ending, error);
}

Admissions::Admissions(const Settings& settings, std::array<uint64_t, kClaims> request_room,
                       Report report)
    : limits_{{{settings.max_sealing_jobs, request_room[kSealing]},
               {settings.max_post_jobs, request_room[kPost]},
               {settings.max_post_jobs, request_room[kUrgent]}}},
      max_wait_(settings.max_wait),
      max_waiting_(settings.max_waiting_calls),
      report_(std::move(report)) {}

Admission Admissions::apply(Application application) {
  Claim claim = claim_of(application.kind);
  if (claim == kUrgent && application.bytes > kMaxUrgentBytes) claim = kPost;
  const auto entry = std::make_shared<Entry>(std::move(application), claim);
  Admission admission;
  admission.place_ = std::make_shared<Admission::Place>(*this, entry);
  std::unique_lock lock(mutex_);
  waiting_[claim].push_back(entry);
  decide_and_unlock(lock);
  return admission;
}

Admission Admissions::confirm(Admission earlier, const Application& application) {
  if (earlier) {
    Entry& entry = *earlier.place_->entry;
    std::unique_lock lock(mutex_);
    if (entry.holds_room && entry.application.kind == application.kind &&
        intake_ != Intake::kNone) {
      loads_[entry.claim].bytes += application.bytes - entry.application.bytes;
      entry.application.bytes = application.bytes;
      decide_and_unlock(lock);
      return earlier;
    }
  }
  earlier = {};
  Admission admission = apply(application);
  if (const std::optional<Error>& refusal = admission.place_->entry->refusal) throw Error(*refusal);
  return admission;
}

void Admissions::leave(const std::shared_ptr<Entry>& entry) {
  std::unique_lock lock(mutex_);
  if (std::exchange(entry->holds_room, false)) {
    --loads_[entry->claim].jobs;
    loads_[entry->claim].bytes -= entry->application.bytes;
  }
  waiting_[entry->claim].remove(entry);
  decide_and_unlock(lock);
}

std::optional<Error> Admissions::objection(const Entry& entry, bool is_first) const {
  if (intake_ == Intake::kNone || (intake_ != Intake::kAll && entry.claim == kSealing)) {
    return Error(Fault::kMachine, Cause::kStopping, "the daemon is shutting down");
  }
  const Load& load = loads_[entry.claim];
  const Load& limit = limits_[entry.claim];
  if (load.jobs >= limit.jobs) {
    return Error(
        Fault::kResource, Cause::kQueueFull,
        concat("the queue is full: ", load.jobs, " jobs like this one are unfinished (",
               entry.claim == kSealing ? "queue.max_sealing_jobs" : "queue.max_post_jobs", ")"));
  }
  // However small the budget, one request gets in.
  if (!is_first || (load.jobs > 0 && load.bytes + entry.application.bytes > limit.bytes)) {
    return Error(
        Fault::kResource, Cause::kQueueFull,
        concat("the queue is full: requests like this one hold ", format_size(load.bytes),
               " of the ", format_size(limit.bytes), " that the memory budget gives them"));
  }
  return std::nullopt;
}

// Nothing if the entry may wait for the objection to pass.
std::optional<Error> Admissions::refusal(const Entry& entry, const Error& objection,
                                         size_t ahead) const {
  const bool is_closed = objection.fault() == Fault::kMachine && intake_ != Intake::kPostFirst;
  const Wait wait = entry.application.wait;
  if (is_closed || limits_[entry.claim].jobs == 0 || wait == Wait::kNever) return objection;
  if (wait == Wait::kUnlimited) return std::nullopt;
  if (!entry.has_waited && ahead >= max_waiting_) {
    return Error(
        objection.fault(), objection.cause(),
        concat(objection.what(), ", and ", ahead, " calls wait already (queue.max_waiting_calls)"));
  }
  if (Clock::now() - entry.since >= max_wait_) {
    return Error(objection.fault(), objection.cause(),
                 concat(objection.what(), "; the call has waited for ", format_duration(max_wait_),
                        " (queue.max_wait)"));
  }
  return std::nullopt;
}

void Admissions::decide_and_unlock(std::unique_lock<std::mutex>& lock) {
  std::vector<std::pair<std::shared_ptr<Entry>, Admission::Callback>> decided;
  for (Entries& line : waiting_) {
    size_t ahead = 0;
    for (auto next = line.begin(); next != line.end();) {
      Entry& entry = **next;
      const std::optional<Error> against = objection(entry, ahead == 0);
      if (against) entry.refusal = refusal(entry, *against, ahead);
      if (against && !entry.refusal) {
        if (!std::exchange(entry.has_waited, true)) {
          log_record(entry.claim == kSealing ? LogLevel::kInfo : LogLevel::kWarn, "call waits",
                     {{"job", entry.application.request_id}, {"reason", against->what()}});
        }
        ++ahead;
        ++next;
        continue;
      }
      entry.is_decided = true;
      entry.holds_room = !against;
      if (entry.holds_room) {
        ++loads_[entry.claim].jobs;
        loads_[entry.claim].bytes += entry.application.bytes;
      }
      decided.emplace_back(*next, std::exchange(entry.callback, nullptr));
      next = line.erase(next);
    }
  }
  lock.unlock();
  for (const auto& [entry, callback] : decided) {
    if (entry->refusal) {
      report_(entry->application, entry->since, Ending::kRefused, *entry->refusal);
    }
    if (callback) callback(entry->refusal);
  }
}

void Admissions::restrict_to(Intake intake) {
  std::unique_lock lock(mutex_);
  intake_ = std::max(intake_, intake);
  decide_and_unlock(lock);
}

void Admissions::expire() {
  std::unique_lock lock(mutex_);
  decide_and_unlock(lock);
}

void Admissions::describe(Status& status) const {
  const std::scoped_lock lock(mutex_);
  status.draining = intake_ != Intake::kAll;
  for (const Load& load : loads_) {
    status.memory.request_bytes += load.bytes;
    status.admitted += load.jobs;
  }
  for (const Entries& line : waiting_) {
    for (const auto& entry : line) ++status.counts[entry->application.kind].waiting;
  }
}

}  // namespace filprove::engine
