// doctor --full: whether the operator's own keys really work.
#pragma once

#include <vector>

#include "cli/findings.h"
#include "engine/devices/devices.h"
#include "engine/settings.h"

namespace filprove::cli {

// Reads each circuit's key whole, and with each intact one proves and verifies a sample.
void try_keys(const std::vector<filecoin::CircuitId>& circuits, const engine::Settings& settings,
              const engine::DeviceSettings& device, Findings& findings);

}  // namespace filprove::cli
