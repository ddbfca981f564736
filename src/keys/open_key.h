// A key whose files are open.
#pragma once

#include "groth16/proving_key.h"
#include "keys/listing.h"

namespace filprove::keys {

struct OpenKey {
  groth16::ProvingKey key;    // with the derived key's H and L, if it has them
  groth16::ProvingKey plain;  // without
  // The files that were opened. Verdicts on this key are about them, whatever has their names now.
  FileId params_file;
  FileId derived_file;  // also one that was found damaged, but not one that could not be read
};

}  // namespace filprove::keys
