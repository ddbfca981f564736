// How much device memory proving a circuit takes. Pure functions.
#pragma once

#include <cstdint>

#include "r1cs/circuit.h"

namespace filprove::cuda {

struct CircuitSize {
  static CircuitSize of(const r1cs::Circuit& circuit);

  // Whether so few variables are field elements that the bits of all partitions are worth a pass of
  // their own. If not, a bit is a scalar like any other.
  [[nodiscard]] bool is_mostly_bits() const { return fields <= aux / 8; }

  uint64_t domain = 0;
  uint64_t inputs = 0;
  uint64_t aux = 0;
  uint64_t fields = 0;
};

struct ScratchSizes {
  uint64_t least = 0;
  uint64_t ideal = 0;  // more would not make proofs faster
};

ScratchSizes scratch_sizes(const CircuitSize& size);

}  // namespace filprove::cuda
