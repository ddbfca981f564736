// Finding and checking the keys in a folder.
#pragma once

#include <filesystem>
#include <string>

#include "groth16/proving_key.h"
#include "keys/catalog.h"

namespace filprove::keys {

struct KeyFolder {
  std::filesystem::path path;
  bool dev_params = false;             // accept keys whose verifying key is not the official one
  std::filesystem::path derived_path;  // empty to keep derived keys beside the plain ones
};

// FIL_PROOFS_PARAMETER_CACHE if it is set, else cuzk's /data/zk/params if that exists, else the
// reference's /var/tmp/filecoin-proof-parameters.
std::filesystem::path default_params_folder();

// Where a circuit's files belong, whether or not they are there.
struct KeyFiles {
  std::filesystem::path params;
  std::filesystem::path vk;
  std::filesystem::path derived;
};

KeyFiles key_files(const KeyFolder& folder, filecoin::CircuitId id,
                   const Catalog& catalog = Catalog::filecoin());

bool is_official(const groth16::VerifyingKey& key, filecoin::CircuitId id,
                 const Catalog& catalog = Catalog::filecoin());

// The message for a key that is not the official one, read from `source`.
std::string why_refused(const groth16::VerifyingKey& key, const std::filesystem::path& source,
                        filecoin::CircuitId id, const Catalog& catalog);

// From the .vk file, or without one from the head of the .params file. Throws kKey if neither is
// there, or if the key is not the official one and the folder does not allow that.
groth16::VerifyingKey read_verifying_key(const KeyFolder& folder, filecoin::CircuitId id,
                                         const Catalog& catalog = Catalog::filecoin());

// The plain key, under the same rule. Also throws kKey if a .vk file beside it holds another key.
groth16::ProvingKey open_proving_key(const KeyFolder& folder, filecoin::CircuitId id,
                                     const Catalog& catalog = Catalog::filecoin());

}  // namespace filprove::keys
