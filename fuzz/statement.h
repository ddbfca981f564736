// The property that every parser of requests must have.
#pragma once

#include <algorithm>

#include "filecoin/statement.h"
#include "target.h"

namespace filprove::fuzz {

inline constexpr uint64_t kSmallSector = 2048;

inline filecoin::Request sample_of(std::string_view circuit) {
  Work work;
  return make_sample(filecoin::CircuitId::parse(circuit), 1, work);
}

// A request is refused as bad input, or has a witness whose inputs are the derived ones. Witnesses
// are tried at the smallest size only.
inline void try_request(const filecoin::Request& request) {
  accepts(Fault::kInput, [&] {
    const auto statement = filecoin::parse(request);
    const std::vector<Fr> inputs = statement->public_inputs(0);
    if (statement->circuit_id().sector_bytes != kSmallSector) return;
    Work work;
    const r1cs::Witness witness = statement->witness(0, work);
    require(std::ranges::equal(std::span(witness.inputs).subspan(1), inputs),
            "a witness has other inputs than its statement");
  });
}

}  // namespace filprove::fuzz
