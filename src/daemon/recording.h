// Connects the flight recorder to the daemon's configuration and devices.
#pragma once

#include <memory>

#include "daemon/config.h"
#include "engine/status.h"
#include "telemetry/history/recorder.h"

namespace filprove::daemon {

// Null if the configuration turns the history off.
std::unique_ptr<telemetry::Recorder> make_recorder(const Config& config);

// Once the devices are known, and before the first job.
void start_recording(telemetry::Recorder& recorder, const Config& config,
                     const engine::Status& status);

}  // namespace filprove::daemon
