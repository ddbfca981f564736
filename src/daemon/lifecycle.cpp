#include "daemon/lifecycle.h"

#include <malloc.h>

#include <algorithm>
#include <thread>

#include "base/bytes.h"
#include "daemon/signals.h"
#include "daemon/systemd.h"

namespace filprove::daemon {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr milliseconds kTick{25};
constexpr seconds kMendInterval{1};
constexpr seconds kIdleBeforeTrim{1};
// When the drain's limit has cancelled sealing, PoSt gets this much longer.
constexpr seconds kGraceForPost{15};
// With no job left, clients get this long to send what they had begun, and to hang up.
constexpr seconds kGraceForClients{3};

}  // namespace

Lifecycle::Lifecycle(engine::Engine& engine, frontends::Sockets& sockets,
                     const Frontends& frontends, std::function<void()> reload)
    : engine_(engine),
      sockets_(sockets),
      frontends_(frontends),
      reload_(std::move(reload)),
      offer_(std::in_place, sockets) {}

void Lifecycle::run(engine::Duration drain_timeout) {
  wait_until([&] { return stop_signals() > 0 || is_replaced_; });
  for (const auto& frontend : frontends_) frontend->begin_drain();
  engine_.stop_background_work();
  if (!engine_.problem().empty()) return;
  if (is_replaced_) {
    // Nobody waits for this daemon to go, so it takes its time.
    log_info("draining", {{"jobs", engine_.status().jobs.size()}});
    wait_until([&] { return is_quiet() || stop_signals() > 0; });
  }
  if (stop_signals() > 0) drain(drain_timeout);
  engine_.drain({});
}

void Lifecycle::drain(engine::Duration timeout) {
  if (!is_replaced_) notify_systemd("STOPPING=1");
  engine_.restrict_to(engine::Intake::kPostFirst);
  log_info("draining",
           {{"jobs", engine_.status().jobs.size()}, {"limit", format_duration(timeout)}});
  const Clock::time_point limit = Clock::now() + timeout;
  // First the jobs from before the signal, then the PoSts that came meanwhile. Waiting for an empty
  // queue could take for ever, and once the listeners close, new calls wait until the daemon is
  // gone.
  for (int round = 0; round < 2; ++round) {
    const Clock::time_point start = Clock::now();
    wait_until(
        [&] {
          const Clock::duration passed = Clock::now() - start;
          return std::ranges::all_of(engine_.status().jobs, [&](const engine::JobStatus& job) {
            return job.age < passed;
          });
        },
        limit);
  }
  stop_accepting();
  engine_.restrict_to(engine::Intake::kPostOnly);
  if (wait_until([&] { return is_quiet(); }, limit)) return;
  engine_.cancel_sealing();
  wait_until([&] { return is_quiet(); }, limit + kGraceForPost);
}

void Lifecycle::stop_accepting() {
  if (!offer_) return;
  offer_.reset();
  last_busy_ = Clock::now();
  for (const auto& frontend : frontends_) frontend->stop_accepting();
}

bool Lifecycle::is_quiet() {
  const engine::Status status = engine_.status();
  if (status.admitted > 0 || !status.jobs.empty() || status.total().waiting > 0) {
    last_busy_ = Clock::now();
    return false;
  }
  return Clock::now() - last_busy_ >= kGraceForClients ||
         std::ranges::none_of(frontends_, [](const auto& each) { return each->has_clients(); });
}

bool Lifecycle::wait_until(const std::function<bool()>& condition, Clock::time_point deadline) {
  while (!condition()) {
    if (Clock::now() >= deadline || stop_signals() > 1 || !engine_.problem().empty()) return false;
    std::this_thread::sleep_for(kTick);
    do_chores();
  }
  return true;
}

void Lifecycle::do_chores() {
  if (take_hangup()) reload();
  if (offer_ && offer_->advance()) {
    is_replaced_ = true;
    stop_accepting();
  }
  if (offer_ && Clock::now() - mended_ >= kMendInterval) {
    mended_ = Clock::now();
    sockets_.mend();
    engine_.report_obstacle(sockets_.problem());
  }
  // Whenever the queue has run empty, freed memory goes back to the system. The allocator would
  // keep it.
  const std::optional<Clock::time_point> idle = engine_.idle_since();
  if (idle && *idle > trimmed_ && Clock::now() - *idle >= kIdleBeforeTrim) {
    trimmed_ = *idle;
    malloc_trim(0);
  }
}

void Lifecycle::reload() {
  bool is_whole = true;
  const auto attempt = [&](const std::function<void()>& step) {
    try {
      if (step) step();
    } catch (const std::exception& error) {
      is_whole = false;
      log_error("could not reload, so the earlier setting holds", {{"reason", error.what()}});
    }
  };
  attempt(reload_);
  for (const auto& frontend : frontends_) attempt([&] { frontend->reload(); });
  if (is_whole) log_info("reloaded");
}

}  // namespace filprove::daemon
