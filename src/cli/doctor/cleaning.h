// Whether systemd-tmpfiles will delete the keys. It removes what has not been read for some time,
// and the file of a loaded key is not read.
#pragma once

#include <filesystem>

#include "cli/findings.h"

namespace filprove::cli {

void check_cleaning(const std::filesystem::path& folder, Findings& findings);

}  // namespace filprove::cli
