// A daemon that has started: it serves, reloads, is replaced or drains.
#pragma once

#include <functional>
#include <list>
#include <memory>

#include "daemon/config.h"
#include "daemon/handover.h"
#include "daemon/overlap.h"
#include "daemon/successor.h"
#include "engine/engine.h"
#include "frontends/frontend.h"

namespace filprove::daemon {

using Frontends = std::list<std::unique_ptr<frontends::Frontend>>;

class Lifecycle {
 public:
  // `reload` runs on SIGHUP, before the front ends reload. What it throws is logged.
  // `predecessor` is the connection to the daemon that this one has replaced, if any.
  Lifecycle(const Config& config, engine::Engine& engine, frontends::Sockets& sockets,
            const Frontends& frontends, Descriptor predecessor, std::function<void()> reload);

  // Returns once the daemon has drained, after a signal or a handover, or has no device left.
  void run();

 private:
  // Does the daemon's chores until the condition holds, and returns whether it does. Gives up at
  // the deadline, at a second signal, and when no device is left.
  bool wait_until(const std::function<bool()>& condition,
                  Clock::time_point deadline = Clock::time_point::max());
  void do_chores();
  void reload();
  void remember_keys();
  void renew_failed_cards();
  void drain();
  void stop_accepting();
  bool is_quiet();
  [[nodiscard]] bool has_busy_frontend() const;

  const Config& config_;
  engine::Engine& engine_;
  frontends::Sockets& sockets_;
  const Frontends& frontends_;
  const std::function<void()> reload_;
  Clock::time_point next_renewal_;
  std::optional<HandoverOffer> offer_;  // while it accepts connections
  Overlap overlap_;
  Successor successor_;
  engine::KeyHistory remembered_;
  bool is_replaced_ = false;
  Clock::time_point mended_ = Clock::now();
  Clock::time_point trimmed_ = Clock::now();
  Clock::time_point last_busy_;
};

}  // namespace filprove::daemon
