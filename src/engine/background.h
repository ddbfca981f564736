// Deriving the keys of `srs.derive` on the engine's devices, while there is no job.
//
// A piece starts only when no job is unfinished, and is dropped at its next checkpoint when one
// arrives. So a job waits for two short kernels at most, and finds its key where it was.
#pragma once

#include <memory>

#include "engine/services.h"
#include "keys/deriver.h"

namespace filprove::engine {

// Null if there is nothing to derive. It must go before the services do.
std::unique_ptr<keys::Deriver> start_deriving(Services& services);

}  // namespace filprove::engine
