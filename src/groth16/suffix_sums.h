// The derived key of a circuit whose last sections often repeat one section's values, as the slots
// of a WindowPoSt with few sectors do. For some 32 sections it holds the sums, variable by
// variable, of the points of that section and of all after it. A proof then reads L, A and B only
// up to the first of those that is a repeat, and one set of sums in place of the rest.
#pragma once

#include <filesystem>

#include "groth16/backend.h"

namespace filprove::groth16 {

// Whether this is the kind of derived key that the circuit gets.
inline bool takes_suffix_sums(const r1cs::Circuit& circuit) { return circuit.padded.count >= 8; }

// Of the points, which derived_file.h lays out.
uint64_t suffix_sums_bytes(const r1cs::Circuit& circuit);

// Reads all of L, A and B, and adds on the host. Writes the file atomically.
void write_suffix_sums(const ProvingKey& plain, const std::filesystem::path& path, Work& work);

// The aux variable from which on the key's sums can stand in for this witness; or the end of all.
uint32_t suffix_start(const ProvingKey& key, uint32_t distinct_sections);

// Over the variables from `start` on. Throws kKey for a point that is off the curve.
WitnessSums sum_suffix(const ProvingKey& key, const r1cs::Witness& witness, uint32_t start);

}  // namespace filprove::groth16
