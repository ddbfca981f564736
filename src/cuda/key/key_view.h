// What the sums of a step read of a loaded key.
#pragma once

#include <span>

#include "cuda/key/circuit_tables.h"
#include "cuda/key/point_array.h"

namespace filprove::cuda {

struct KeyView {
  const r1cs::Circuit& circuit;
  const CircuitTables& tables;
  std::span<const Bases, kArrays> arrays;
};

}  // namespace filprove::cuda
