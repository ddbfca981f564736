// What doctor finds out about a Lotus worker.
#pragma once

#include <vector>

#include "cli/findings.h"
#include "daemon/config.h"
#include "filecoin/circuit_id.h"

namespace filprove::cli {

// Asks the miner and its storage as the worker would, and a running daemon about its sessions.
// `circuits` are those that can be proved. Does nothing unless the worker is turned on.
void check_lotus(const daemon::Config& config, const std::vector<filecoin::CircuitId>& circuits,
                 Findings& findings);

}  // namespace filprove::cli
