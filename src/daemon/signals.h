// The signals that the daemon acts on. Handlers only count them.
#pragma once

namespace filprove::daemon {

// Installs the handlers, and forgets the signals so far.
void catch_signals();
// How many of SIGTERM and SIGINT have come.
int stop_signals();
// Whether a SIGHUP has come since the last call.
bool take_hangup();
// The same for SIGUSR2, which asks for a successor.
bool take_upgrade();

}  // namespace filprove::daemon
