// A daemon that has started: it serves, reloads, is replaced or drains.
#pragma once

#include <functional>
#include <list>
#include <memory>

#include "daemon/handover.h"
#include "engine/engine.h"
#include "frontends/frontend.h"

namespace filprove::daemon {

using Frontends = std::list<std::unique_ptr<frontends::Frontend>>;

class Lifecycle {
 public:
  // `reload` runs on SIGHUP, before the front ends reload. What it throws is logged.
  Lifecycle(engine::Engine& engine, frontends::Sockets& sockets, const Frontends& frontends,
            std::function<void()> reload);

  // Returns once the daemon has drained, after a signal or a handover, or has no device left.
  void run(engine::Duration drain_timeout);

 private:
  // Does the daemon's chores until the condition holds, and returns whether it does. Gives up at
  // the deadline, at a second signal, and when no device is left.
  bool wait_until(const std::function<bool()>& condition,
                  Clock::time_point deadline = Clock::time_point::max());
  void do_chores();
  void reload();
  void drain(engine::Duration timeout);
  void stop_accepting();
  bool is_quiet();

  engine::Engine& engine_;
  frontends::Sockets& sockets_;
  const Frontends& frontends_;
  const std::function<void()> reload_;
  std::optional<HandoverOffer> offer_;  // while it accepts connections
  bool is_replaced_ = false;
  Clock::time_point mended_ = Clock::now();
  Clock::time_point trimmed_ = Clock::now();
  Clock::time_point last_busy_;
};

}  // namespace filprove::daemon
