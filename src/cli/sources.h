// Where the settings in effect come from. config.cpp works it out.
#pragma once

#include <string>
#include <vector>

#include "cli/options.h"
#include "daemon/config.h"

namespace filprove::cli {

// As in `gpus.vram_limit = "9GiB", from the file`: the key folder, and each setting that is not
// left to its default. A token is hidden.
std::vector<std::string> settings_with_sources(const Options& options,
                                               const daemon::Config& config);

}  // namespace filprove::cli
