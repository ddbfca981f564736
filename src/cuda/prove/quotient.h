// The scalars of the H sum. They are made in two vectors of the domain if there is room. If not,
// they are made in one, and what waits meanwhile lies in the rest of the arena and in host memory.
#pragma once

#include "cuda/key/circuit_tables.h"
#include "r1cs/witness.h"

namespace filprove::cuda {

enum class QuotientForm : uint8_t {
  kCoefficients,  // for a plain key
  kValues,        // for a derived key
};

// The quotient's coefficients, or by row the values that groth16/derived_key.h defines.
// They stay at the start of the arena, and the rest of it is free again for later work.
// With `on_device`, all of the witness is there already.
ScalarsView enqueue_quotient(Step& step, const r1cs::Circuit& circuit, const CircuitTables& tables,
                             const r1cs::Witness& witness, QuotientForm form, Arena& arena,
                             const WitnessView* on_device = nullptr);

}  // namespace filprove::cuda
