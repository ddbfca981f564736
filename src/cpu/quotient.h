// The scalars of the MSM over H.
#pragma once

#include "base/pages.h"
#include "base/work.h"
#include "r1cs/witness.h"

namespace filprove::cpu {

// For a plain key, whose `derived_version` is 0, the quotient's coefficients in natural order. For
// a derived key, the values by row that groth16/derived_key.h defines.
Pages<Fr::Limbs> quotient_scalars(const r1cs::Circuit& circuit, const r1cs::Witness& witness,
                                  uint32_t derived_version, int partition, Work& work);

// The most memory that quotient_scalars takes, its result included.
uint64_t quotient_bytes(const r1cs::Circuit& circuit);

}  // namespace filprove::cpu
