// How a card's memory is divided between the scratch area and a key's points, and how a step
// divides the scratch area. Pure functions.
//
// Every partition reads H, and a proof reads the rest of the key once. So H is placed first: if
// nine tenths of it fit beside the quotient and the ring, they stay. Within that rule, scratch,
// chunk size and residency are weighed by the MSM's cost model and the link's measured rate. A PoSt
// reads every point once, so its scratch comes first, and its points leave room for a sealing H.
#pragma once

#include <cstdint>

#include "cuda/device/runtime.h"
#include "groth16/tuning.h"
#include "r1cs/circuit.h"

namespace filprove::cuda {

struct CircuitSize {
  static CircuitSize of(const r1cs::Circuit& circuit);

  uint64_t domain = 0;
  uint64_t inputs = 0;
  uint64_t aux = 0;
  uint64_t fields = 0;
  bool is_mostly_bits = false;
};

struct ScratchSizes {
  uint64_t least = 0;  // with a quotient in one vector: see prove/quotient.h
  uint64_t two_vectors = 0;
  uint64_t ideal = 0;  // more would not make proofs faster
};

ScratchSizes scratch_sizes(const CircuitSize& size);
// What a quotient needs for its witness, or for a slab of it.
uint64_t least_witness_bytes(const CircuitSize& size);
// The most that a quotient puts in host memory.
uint64_t most_spilled_bytes(const CircuitSize& size);
// Of the scalars of the sum over H, the share that is expected not to be zero.
double h_share(const CircuitSize& size, bool derived);

// A key on a card. Device memory takes its points in the order of the members here.
struct Placement {
  [[nodiscard]] uint64_t key_bytes() const { return h_bytes + pass_bytes + repeated_bytes; }

  CircuitSize circuit;
  uint64_t h_bytes = 0;
  uint64_t pass_bytes = 0;      // of L, A and B
  uint64_t repeated_bytes = 0;  // of their points that belong to field elements
  Traits traits;
  double link_rate = 0;  // in bytes a second
  groth16::Tuning tuning;
  bool derived = false;
  bool pairs = false;  // see prove/step_schedule.h
};

struct MemoryPlan {
  bool operator==(const MemoryPlan&) const = default;

  uint64_t scratch_bytes = 0;
  uint64_t resident_bytes = 0;
};

// The quickest division of `available` bytes. The scratch area is never below the circuit's least
// or `least_scratch`, even if that is more than there is.
MemoryPlan plan_memory(const Placement& key, uint64_t available, uint64_t least_scratch);

// For the step of a quotient. The time is for one, also in a pair.
struct StepPlan {
  uint64_t chunk_bytes = 0;  // of each of the ring's two buffers
  // If not zero, the ring and this much for the pass over the bits lie beside the quotient's
  // vectors, so that points arrive during its arithmetic. Otherwise the pass runs before the
  // quotient, and the ring for H lies in the vector that comes free.
  uint64_t bits_bytes = 0;
  double seconds = 0;  // good only for comparing plans
  // The resident part of H is summed in bands, and the rest apart from it. Otherwise the two share
  // their buckets.
  bool in_bands = true;
};

StepPlan plan_step(const Placement& key, const MemoryPlan& memory);

// Whether two quotients should share each reading of H, with this much memory for the key and the
// scratch area. It does not look at key.pairs.
bool should_pair(Placement key, uint64_t available);

// For a ring that serves one sum, of which this much streams, in an arena of this size.
uint64_t chunk_bytes(uint64_t streamed_bytes, uint64_t arena_bytes, const groth16::Tuning& tuning);

}  // namespace filprove::cuda
