// A proving key in host memory, or streamed from its file.
#pragma once

#include <memory>

#include "groth16/backend.h"

namespace filprove::cpu {

// `tuning` must outlive the key.
std::unique_ptr<groth16::LoadedKey> load_key(std::shared_ptr<const groth16::ProvingKey> key,
                                             const groth16::Tuning& tuning);

// The memory that a step takes beside the resident part of the key.
uint64_t working_bytes(const r1cs::Circuit& circuit, const groth16::Tuning& tuning);

}  // namespace filprove::cpu
