// The host memory that proving a circuit takes on all devices together.
#pragma once

#include <cstdint>
#include <span>

#include "groth16/backend.h"

namespace filprove::engine {

struct DeviceNeeds {
  groth16::DeviceInfo device;
  groth16::Needs needs;
};

struct HostNeeds {
  // For one job of this many partitions.
  static HostNeeds of(const r1cs::Circuit& circuit, uint32_t partitions,
                      std::span<const DeviceNeeds> devices);

  uint64_t job_bytes = 0;  // the witnesses, and each device's buffers
  // About what keeps proofs from reading the key's file: one copy of what the smallest card lacks.
  uint64_t key_bytes = 0;
};

}  // namespace filprove::engine
