// The sums of one step, arranged so that copies hide behind arithmetic.
//
// A sealing proof has one step for the field elements of all partitions, and then one for each
// partition's quotient and sum over H. Each of those but the first also sums the bits of all
// partitions over one slice of L, A and B. A slice is nearly all copying, so its chunks arrive
// during the NTTs and the sum over the resident part of H, and are added between their kernels. On
// a card with no room for the ring beside the vectors, the slice runs before the quotient.
//
// Where much of H streams, a step has two quotients. The scalars of the first wait in host memory,
// and come back with the chunks of H, which then serve both.
#pragma once

#include "cuda/key/key_view.h"
#include "cuda/plan/circuit_plan.h"
#include "cuda/prove/resident_witnesses.h"

namespace filprove::cuda {

// `plan` must have been made for the arena.
groth16::Sums run_order(Step& step, const KeyView& key, bool derived, const groth16::Order& order,
                        ResidentWitnesses& resident, const StepPlan& plan, Arena arena);

}  // namespace filprove::cuda
