// GenerateWindowPoSt and GenerateWinningPoSt. The miner names the sectors and waits, while their
// vanilla proofs are fetched from its storage and proved.
#pragma once

#include <chrono>
#include <stop_token>

#include "frontends/lotus/messages.h"

namespace filprove::engine {
class Engine;
}

namespace filprove::frontends::lotus {

// The method's result as JSON. A WindowPoSt with unreadable or faulty sectors has them in Skipped
// and no proof, and the miner calls again without them. `read_timeout` is for one sector at one
// URL.
std::string prove_post(engine::Engine& engine, const ApiInfo& miner, PostCall call,
                       std::chrono::milliseconds read_timeout, const std::stop_token& stop);

}  // namespace filprove::frontends::lotus
