// What the kernels know of a circuit: its templates, instances and bitmaps, and its domain's roots.
#pragma once

#include <vector>

#include "cuda/device/step.h"
#include "cuda/kernels/ntt.h"
#include "cuda/kernels/views.h"

namespace filprove::cuda {

// Takes its memory from `arena`. With an arena that only counts, it copies nothing,
// and `step` may be null.
struct CircuitTables {
  CircuitTables(const r1cs::Circuit& circuit, uint32_t derived_version, Step* step, Arena& arena);
  static uint64_t bytes(const r1cs::Circuit& circuit);

  // The variables of a query, and those of them that are field elements.
  struct Members {
    const r1cs::BitmapWord* all = nullptr;     // null for every variable
    const r1cs::BitmapWord* fields = nullptr;  // only for a circuit of mostly bits
  };

  NttDomain domain;
  CircuitView view;
  std::array<Members, 5> members;  // by Query
  // For each instance, the rank of the first field variable that it or a later one reads.
  std::vector<uint32_t> lowest_field;
};

}  // namespace filprove::cuda
