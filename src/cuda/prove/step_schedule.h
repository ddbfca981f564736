// The sums of one step, arranged so that copies hide behind arithmetic.
#pragma once

#include "cuda/key/key_view.h"
#include "cuda/plan/circuit_plan.h"

namespace filprove::cuda {

// `plan` must have been made for the arena.
groth16::Sums run_order(Step& step, const KeyView& key, bool derived, const groth16::Order& order,
                        const StepPlan& plan, Arena arena);

}  // namespace filprove::cuda
