// What would stop a daemon with this configuration, found without starting one.
#pragma once

#include <vector>

#include "base/error.h"
#include "daemon/config.h"

namespace filprove::daemon {

// One error for each thing that is wrong: a listener, its TLS files, the memory budget, a key of
// srs.preload or the process's limits. Cards are not opened. It changes nothing, and does not mind
// a daemon that is running.
std::vector<Error> check_as_serve_would(const Config& config);

// Throws kMachine if the process may not have the threads or the address space that gRPC and the
// thread pool need. Both abort when they are refused a thread.
void check_process_limits();

}  // namespace filprove::daemon
