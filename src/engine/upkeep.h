// What an engine does unasked, on two threads: one that never waits, and one that loads keys.
#pragma once

#include <functional>
#include <thread>

#include "engine/services.h"

namespace filprove::engine {

// Watches for stalls, expires results, and gives back the memory of idle devices and stale keys.
std::jthread start_housekeeping(Services& services);

// Reports the folder's keys as they come and go, and preloads the urgent one and those that the
// settings name.
std::jthread start_key_watch(Services& services,
                             std::function<void(filecoin::CircuitId, Work&)> preload);

}  // namespace filprove::engine
