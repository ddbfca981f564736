// The roots of unity of a domain, as the NTT reads them. They take at most 38 MiB.
#pragma once

#include "cuda/device/step.h"
#include "cuda/kernels/ntt.h"

namespace filprove::cuda {

// Takes their memory from `arena`. With an arena that only counts, `step` may be null, and nothing
// is computed. Throws kUsage for a domain of more than 2^NttRoot::kMaxBits points.
NttDomain place_domain(unsigned log_size, Step* step, Arena& arena);

}  // namespace filprove::cuda
