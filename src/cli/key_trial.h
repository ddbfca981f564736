// doctor --full: whether the operator's own keys really work.
#pragma once

#include <vector>

#include "cli/findings.h"
#include "engine/devices.h"
#include "engine/settings.h"

namespace filprove::cli {

// Of cards with the same name and memory, only the first. Each setting opens one device.
std::vector<engine::DeviceSettings> one_of_each_model(
    const std::vector<engine::DeviceSettings>& devices, const cuda::Survey& survey);

// Reads each circuit's key whole, and with each intact one proves and verifies a sample on each
// device.
void try_keys(const std::vector<filecoin::CircuitId>& circuits, const engine::Settings& settings,
              const std::vector<engine::DeviceSettings>& devices, Findings& findings);

}  // namespace filprove::cli
