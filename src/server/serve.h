// The daemon.
#pragma once

#include "server/config.h"

namespace filprove::server {

// Serves until SIGTERM or SIGINT, drains, and returns; a second signal cuts the drain short. Sets
// its own signal handlers. Throws if it cannot start, and kDevice once no device is left.
//
// When it accepts calls it logs "listening" with the field `address`, and `status` if HTTP is on.
void serve(const Config& config);

}  // namespace filprove::server
