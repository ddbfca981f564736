// What the subcommands of `jobs` share.
#pragma once

#include <filesystem>

#include "cli/command.h"

namespace filprove::cli {

// From --state, or else as the daemon would find it.
std::filesystem::path state_folder(const Options& options);

void add_jobs_show(Command& parent);
void add_jobs_export(Command& parent);
void add_jobs_compare(Command& parent);

}  // namespace filprove::cli
