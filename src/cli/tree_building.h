// Where a command has a sector's trees built: in its own process, or by a daemon.
#pragma once

#include <string>

#include "cli/command.h"
#include "sectors/sector.h"

namespace filprove::cli {

void add_tree_server_flag(Command& command);

// Through --server if that is given, and otherwise here.
sectors::Build trees_for_a_person(const Options& options);
// Without --server or --backend, through the daemon of the configuration file if that is running.
// It waits for a daemon that goes away, up to `patience`.
sectors::Build trees_for_a_miner(const Options& options, const std::string& caller,
                                 Clock::duration patience);

}  // namespace filprove::cli
