#include "cuda/plan/circuit_plan.h"

#include <algorithm>

#include "groth16/backend.h"

namespace filprove::cuda {

CircuitSize CircuitSize::of(const r1cs::Circuit& circuit) {
  return {circuit.domain(), circuit.inputs, circuit.aux, circuit.is_field.count()};
}

ScratchSizes scratch_sizes(const CircuitSize& size) {
  constexpr uint64_t kMiB = 1 << 20;
  const uint64_t bits = size.aux / 8;
  const uint64_t fields = sizeof(Fr) * size.fields;
  // Enough for a sum in small passes and narrow windows.
  const uint64_t smallest_sum = std::clamp(2 * size.domain, 16 * kMiB, 256 * kMiB);

  // Two vectors, and the witness or a slab of it. The H sum then takes the place of one vector.
  const uint64_t slab = size.is_mostly_bits() ? fields : std::min(fields, 256 * kMiB);
  const uint64_t quotient =
      (sizeof(Fr) * ((2 * size.domain) + size.inputs)) + bits + std::max(slab, smallest_sum);
  // The witnesses and their scalars; for bits, also the points of the field variables.
  const uint64_t sums = size.is_mostly_bits()
                            ? (groth16::LoadedKey::kMostPerPass * (bits + (2 * fields))) +
                                  (sizeof(G2Affine) * size.fields)
                            : bits + fields + (sizeof(Fr) * size.aux);

  const uint64_t least = std::max(quotient, sums + smallest_sum) + kMiB;
  // The scalars (32 bytes a point), a whole window in one pass (96), buckets and chunks (48).
  return {least, std::max({least, 176 * size.domain, 256 * kMiB})};
}

}  // namespace filprove::cuda
