#include "daemon/signals.h"

#include <atomic>
#include <csignal>
#include <initializer_list>

namespace filprove::daemon {
namespace {

std::atomic<int> stops = 0;
std::atomic<bool> hangup = false;
std::atomic<bool> upgrade = false;

void handle(int signal, void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(signal, &action, nullptr);
}

}  // namespace

void catch_signals() {
  stops = 0;
  hangup = false;
  for (const int signal : {SIGTERM, SIGINT}) handle(signal, [](int /*signal*/) { ++stops; });
  handle(SIGHUP, [](int /*signal*/) { hangup = true; });
  handle(SIGUSR2, [](int /*signal*/) { upgrade = true; });
  handle(SIGPIPE, SIG_IGN);
}

int stop_signals() { return stops; }

bool take_hangup() { return hangup.exchange(false); }

bool take_upgrade() { return upgrade.exchange(false); }

}  // namespace filprove::daemon
