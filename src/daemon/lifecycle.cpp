#include "daemon/lifecycle.h"

#include <malloc.h>

#include <algorithm>
#include <thread>

#include "base/bytes.h"
#include "daemon/key_history.h"
#include "daemon/signals.h"
#include "daemon/systemd.h"

namespace filprove::daemon {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr milliseconds kTick{25};
constexpr seconds kMendInterval{1};
constexpr seconds kIdleBeforeTrim{1};
// So a card that fails again and again does not cost the others their warm keys each time.
constexpr std::chrono::hours kBetweenRenewals{1};
// When the drain's limit has cancelled sealing, PoSt gets this much longer.
constexpr seconds kGraceForPost{15};
// With no job left, clients get this long to send what they had begun, and to hang up.
constexpr seconds kGraceForClients{3};

}  // namespace

Lifecycle::Lifecycle(const Config& config, engine::Engine& engine, frontends::Sockets& sockets,
                     const Frontends& frontends, Descriptor predecessor,
                     std::function<void()> reload)
    : config_(config),
      engine_(engine),
      sockets_(sockets),
      frontends_(frontends),
      reload_(std::move(reload)),
      next_renewal_(Clock::now() + (predecessor ? kBetweenRenewals : seconds())),
      offer_(std::in_place, sockets),
      overlap_(engine, std::move(predecessor)) {
  overlap_.exchange();
  remember_keys();
}

void Lifecycle::run() {
  wait_until([&] { return stop_signals() > 0 || is_replaced_; });
  for (const auto& frontend : frontends_) frontend->begin_drain();
  engine_.stop_background_work();
  if (!engine_.problem().empty()) return;
  if (is_replaced_) {
    // Nobody waits for this daemon to go, so it takes its time.
    log_info("draining", {{"jobs", engine_.status().jobs.size()}});
    wait_until([&] { return is_quiet() || stop_signals() > 0; });
  }
  if (stop_signals() > 0) drain();
  engine_.drain({});
  overlap_.exchange();
}

void Lifecycle::drain() {
  const engine::Duration timeout = config_.drain_timeout;
  if (!is_replaced_) notify_systemd("STOPPING=1");
  engine_.restrict_to(engine::Intake::kPostFirst);
  log_info("draining",
           {{"jobs", engine_.status().jobs.size()}, {"limit", format_duration(timeout)}});
  const Clock::time_point limit = Clock::now() + timeout;
  // First the calls from before the signal, then the PoSts that came meanwhile. Waiting for an
  // empty queue could take for ever, and once the listeners close, new calls wait until the daemon
  // is gone.
  for (int round = 0; round < 2; ++round) {
    const Clock::time_point start = Clock::now();
    wait_until(
        [&] {
          const engine::Status status = engine_.status();
          const auto is_later = [passed = Clock::now() - start](const auto& one) {
            return one.age < passed;
          };
          return std::ranges::all_of(status.jobs,
                                     [&](const engine::JobStatus& job) {
                                       return is_later(job) ||
                                              job.state == engine::kInReplacedDaemon;
                                     }) &&
                 (round > 0 ||
                  (std::ranges::all_of(status.calls, is_later) && !has_busy_frontend()));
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
  sockets_.close();
}

bool Lifecycle::is_quiet() {
  const engine::Status status = engine_.status();
  if (status.admitted > 0 || !status.calls.empty() || has_busy_frontend()) {
    last_busy_ = Clock::now();
    return false;
  }
  return Clock::now() - last_busy_ >= kGraceForClients ||
         std::ranges::none_of(frontends_, [](const auto& each) { return each->has_clients(); });
}

bool Lifecycle::has_busy_frontend() const {
  return std::ranges::any_of(frontends_, [](const auto& each) { return each->is_busy(); });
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
  if (take_upgrade() && offer_) successor_.start();
  if (offer_) successor_.watch();
  if (Descriptor successor = offer_ ? offer_->advance() : Descriptor()) {
    is_replaced_ = true;
    if (successor_.process() != 0) notify_systemd(concat("MAINPID=", successor_.process()));
    overlap_.begin_with_successor(std::move(successor));
    stop_accepting();
  }
  overlap_.exchange();
  if (offer_ && Clock::now() - mended_ >= kMendInterval) {
    mended_ = Clock::now();
    sockets_.mend();
    engine_.report_obstacle(sockets_.problem());
    remember_keys();
    renew_failed_cards();
  }
  // Whenever the queue has run empty, freed memory goes back to the system. The allocator would
  // keep it.
  const std::optional<Clock::time_point> idle = engine_.idle_since();
  if (idle && *idle > trimmed_ && Clock::now() - *idle >= kIdleBeforeTrim) {
    trimmed_ = *idle;
    malloc_trim(0);
  }
}

// After a CUDA error, only a new process can use the card. Any other supervisor would take a
// handover for the end of the service, so there the daemon goes on with the cards that are left.
void Lifecycle::renew_failed_cards() {
  if (!is_under_systemd() || stop_signals() > 0 || Clock::now() < next_renewal_) return;
  if (std::ranges::none_of(engine_.status().devices, &engine::DeviceStatus::has_failed)) return;
  next_renewal_ = Clock::now() + kBetweenRenewals;
  log_warn("handing over to a new process, which may get the failed card back");
  successor_.start();
}

void Lifecycle::remember_keys() {
  const engine::KeyHistory now = engine_.key_history();
  if (std::exchange(remembered_, now) == now) return;
  try {
    write_key_history(config_, now);
  } catch (const Error& error) {
    log_warn("the next daemon will not know which circuits this one served",
             {{"reason", error.what()}});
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
