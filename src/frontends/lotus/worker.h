// A Lotus worker: it registers with a miner, and answers its JSON-RPC calls from the engine.
#pragma once

#include "frontends/lotus/messages.h"
#include "frontends/lotus/settings.h"

namespace filprove::frontends::lotus {

// The miner need not be up. Throws if the worker cannot listen or keep its calls.
std::unique_ptr<Frontend> start_worker(const LotusSettings& settings, ApiInfo miner,
                                       const FrontendContext& context);

}  // namespace filprove::frontends::lotus
