// A fingerprint of a whole constraint system, for comparison with another implementation.
#pragma once

#include <string>

#include "base/work.h"
#include "r1cs/circuit.h"

namespace filprove::r1cs {

// SHA-256, in hex, over each row in order and its sides A, B and C: the number of terms as u32,
// then for each term, ascending by Variable, the Variable as u32 and the coefficient as 32 bytes.
// After the last row come the numbers of rows, inputs and aux variables as u64. All are
// little-endian. It hashes 28 GB for a 32 GiB PoRep, and reports its progress.
std::string circuit_digest(const Circuit& circuit, Work& work);

}  // namespace filprove::r1cs
