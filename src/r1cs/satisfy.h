// Whether a witness satisfies its circuit.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/work.h"
#include "r1cs/witness.h"

namespace filprove::r1cs {

struct BrokenRow {
  uint32_t row = 0;
  std::string gadget;
};

// Evaluates every row, on all threads.
std::optional<BrokenRow> first_broken_row(const Circuit& circuit, const Witness& witness,
                                          Work& work);

}  // namespace filprove::r1cs
