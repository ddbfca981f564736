// What a daemon remembers of its keys, in a file of the state folder. There is one for each gRPC
// address, since daemons with different keys may share the folder.
#pragma once

#include "daemon/config.h"

namespace filprove::daemon {

// Empty if there is no such file, or if it is damaged or of a later version.
engine::KeyHistory read_key_history(const Config& config);
// Throws kMachine.
void write_key_history(const Config& config, const engine::KeyHistory& history);

// The circuits that a daemon with this configuration must serve, beside those whose keys it finds:
// srs.require, or else srs.preload and those that it has had a usable key for.
std::vector<filecoin::CircuitId> required_circuits(const Config& config);

}  // namespace filprove::daemon
