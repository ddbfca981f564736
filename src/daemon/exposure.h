// Settings that let more people in than their owner may think.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "daemon/config.h"

namespace filprove::daemon {

struct Exposure {
  std::string detail;
  std::string fix;
};

// Listeners that ask for no login on every network, a socket that every user may use, and secrets
// in files that every user may read.
std::vector<Exposure> find_exposures(const Config& config);

// Adds to `found` if every user may read the file, which holds `secret`.
void check_secret_file(const std::filesystem::path& file, std::string_view secret,
                       std::vector<Exposure>& found);

}  // namespace filprove::daemon
