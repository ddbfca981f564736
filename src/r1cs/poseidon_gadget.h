// Poseidon as a circuit, in the form that neptune calls legacy.
#pragma once

#include <span>

#include "math/poseidon.h"
#include "r1cs/builder.h"

namespace filprove::r1cs {

// The preimage is `hasher.arity()` distinct variables. The gadget allocates Poseidon::trace().
Num poseidon(Builder& builder, const Poseidon& hasher, std::span<const Num> preimage);

}  // namespace filprove::r1cs
