// What an engine does unasked, on three threads: one that never waits, one that loads keys, and one
// that opens cards.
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

// Tries the late cards until all are open, and preloads the urgent key on each.
std::jthread start_card_watch(Services& services,
                              std::function<void(filecoin::CircuitId, Work&)> preload);

// Only one WinningPoSt key fits the urgent lane: that of the network's usual sector size, or else
// the largest.
std::optional<filecoin::CircuitId> urgent_key(std::span<const filecoin::CircuitId> found);

}  // namespace filprove::engine
