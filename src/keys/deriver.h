// Deriving the keys of a folder.
#pragma once

#include "groth16/derivation/derive.h"
#include "keys/listing.h"

namespace filprove::keys {

// Whether a derived key saves seconds on a proof. A WinningPoSt and the proofs of small sectors
// take a tenth of a second as it is. A WindowPoSt gains only if it is short of sectors.
bool deriving_pays(filecoin::CircuitId id, bool is_short);

// Makes the folder of `path` if need be, clears it of abandoned files, and derives the key.
void derive_into(const KeyFolder& folder, const groth16::ProvingKey& plain,
                 const std::filesystem::path& path, const groth16::RunProgram& run, Work& work);

// Derives the circuit's key unless an intact one is there, and lists its files then. With
// `needs_ample_room`, it refuses to begin on a disk that the work would leave nearly full.
KeyListing ensure_derived(const KeyFolder& folder, filecoin::CircuitId id, const Catalog& catalog,
                          bool needs_ample_room, const groth16::RunProgram& run, Work& work);

}  // namespace filprove::keys
