// The derived key: a cache beside a .params file with which proofs take less work.
//
// With p' = X * dp/dX, the quotient at the domain's own points is
//   h(w^i) = (a_i * b'_i + a'_i * b_i - c'_i) / n.
// The derived key holds H in the Lagrange basis, so those values are its scalars, and folds the c'
// term, which is linear in the witness, into L and one more base for each input. A proof then takes
// four NTTs instead of six, and rows with a_i = b_i = 0 drop out of the H sum.
//
// For any fixed a0 and b0, the terms a0_i * b'_i + a'_i * b0_i are linear too. So the key folds
// them into L as well, the prover takes a - a0 and b - b0 for a and b, and the rows that drop out
// are those with the values a0 and b0. row_offsets.h chooses them, so that half of the rows that
// check a bit drop out, and in a sector without data all of SHA-256's rows in tree D. The proofs
// are the same, byte for byte.
#pragma once

#include <filesystem>

#include "base/work.h"
#include "groth16/backend.h"
#include "groth16/proving_key.h"

namespace filprove::groth16 {

// Where the derived key of a .params file is kept: beside it, ending in .derived.
std::filesystem::path derived_key_path(const std::filesystem::path& params);

// Where an unfinished derivation keeps its work.
std::filesystem::path checkpoint_path(const std::filesystem::path& derived);

// The key with H and L from the file, or with its suffix sums. Throws kKey if the file is missing,
// of the wrong length, of an unknown version or made from another key; `plain` still works then. It
// is quick, and leaves damage within the points to be found by a proof that fails.
ProvingKey open_derived_key(const ProvingKey& plain, const std::filesystem::path& path);

// The same, but it also reads all of the file for the checksum.
ProvingKey with_derived_key(const ProvingKey& plain, const std::filesystem::path& path, Work& work);

}  // namespace filprove::groth16
