#include "telemetry/build_info.h"

#include "build_info.inc"

namespace filprove::telemetry {

std::string_view version() { return FILPROVE_VERSION; }
std::string_view commit() { return FILPROVE_COMMIT; }

}  // namespace filprove::telemetry
