// Applies a matrix to a witness, straight from the templates and the packed values.
#pragma once

#include "cuda/kernels/views.h"
#include "cuda/runtime.h"

namespace filprove::cuda {

// What becomes of the value v of row i.
struct RowTarget {
  r1cs::Side side = r1cs::kA;
  Fr* out = nullptr;
  const Fr* times = nullptr;  // if given, v becomes v * times[i]
  bool add = false;           // v is added to out[i] instead of replacing it
};

// The rows from `begin` to `end`, both of which must start an instance or be past the last.
void enqueue_rows(Stream& stream, const CircuitView& circuit, const WitnessView& witness,
                  uint32_t begin, uint32_t end, const RowTarget& target);

}  // namespace filprove::cuda
