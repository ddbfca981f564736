// A proving key on a GPU.
#pragma once

#include <memory>

#include "cuda/device/device.h"

namespace filprove::cuda {

// Device memory, the driver's own share left out.
groth16::Needs needs_of(const r1cs::Circuit& circuit);
// Within the device's limit, and for a derived key, which a host that seals soon has.
bool pairs_quotients(const Device& device, const r1cs::Circuit& circuit);

std::unique_ptr<groth16::LoadedKey> load_key(Device& device,
                                             std::shared_ptr<const groth16::ProvingKey> key);

}  // namespace filprove::cuda
