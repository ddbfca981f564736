// Which lanes a job uses, and moving keys in and out of them.
#pragma once

#include <list>
#include <span>

#include "engine/devices/dispatcher.h"

namespace filprove::engine {

// The urgent lanes for a WinningPoSt that they hold whole, and otherwise the main lanes that can
// prove the circuit. Throws kResource, with the VRAM limit needed, or kDevice, if there is none.
std::vector<Lane*> choose_lanes(const Dispatcher& dispatcher, const OpenKey& key);

// Starts warming the key on each lane, ahead of the job's steps there and behind better jobs. So a
// lane that holds the key starts proving while the others still load it.
std::list<Dispatcher::Pending> start_warming(Dispatcher& dispatcher,
                                             const std::shared_ptr<Job>& job,
                                             const std::shared_ptr<OpenKey>& key,
                                             std::span<Lane* const> lanes, Lane::Warming how);

// After the warming has ended: waits until the host's copy of the key is full too. It holds up no
// lane.
void wait_for_host_copy(std::span<Lane* const> lanes, const OpenKey& key, Work& work);

// Has the lane's worker do this before its next step.
Tasks chore(Lane& lane, std::function<void(Lane&, Work&)> run);

// As MemoryBudget::Reclaim: takes from the key that has been idle for longest.
bool reclaim_host_memory(Dispatcher& dispatcher, uint64_t bytes, bool pressing);

}  // namespace filprove::engine
