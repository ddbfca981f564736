// Which build this is. Only build_info.cpp is compiled again for a new commit.
#pragma once

#include <string_view>

namespace filprove::telemetry {

// As "0.2.0".
std::string_view version();
// Twelve hex digits, with "-dirty" if tracked files had changes; "unknown" outside a git checkout.
std::string_view commit();

}  // namespace filprove::telemetry
