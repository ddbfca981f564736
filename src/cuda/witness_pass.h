// The sums of some witnesses over L, A and B.
#pragma once

#include <span>
#include <vector>

#include "cuda/bases.h"
#include "cuda/tables.h"

namespace filprove::cuda {

std::vector<groth16::WitnessSums> sum_witnesses(Step& step, const r1cs::Circuit& circuit,
                                                const CircuitTables& tables,
                                                const std::array<Bases, 5>& queries,
                                                std::span<const r1cs::Witness* const> witnesses,
                                                Arena arena);

}  // namespace filprove::cuda
