// The scalars of the H sum, made in two vectors.
#pragma once

#include "cuda/tables.h"
#include "r1cs/witness.h"

namespace filprove::cuda {

// For a plain key, the quotient's coefficients; for a derived key, a_i * b'_i + a'_i * b_i by row.
// They stay at the start of the arena, and the rest of it is free again for later work.
ScalarsView enqueue_quotient(Step& step, const r1cs::Circuit& circuit, const CircuitTables& tables,
                             const r1cs::Witness& witness, bool derived, Arena& arena);

}  // namespace filprove::cuda
