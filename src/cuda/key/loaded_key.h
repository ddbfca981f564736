// A proving key on a GPU.
#pragma once

#include <memory>

#include "cuda/device/device.h"

namespace filprove::cuda {

// Both leave out the driver's own share of device memory.
uint64_t least_device_bytes(const r1cs::Circuit& circuit, uint64_t table_bytes);
groth16::Needs needs_of(const Device& device, const r1cs::Circuit& circuit);

std::unique_ptr<groth16::LoadedKey> load_key(Device& device,
                                             std::shared_ptr<const groth16::ProvingKey> key);

}  // namespace filprove::cuda
