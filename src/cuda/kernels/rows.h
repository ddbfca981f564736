// Applies a matrix to a witness, straight from the templates and the packed values.
#pragma once

#include "cuda/kernels/views.h"
#include "cuda/runtime.h"

namespace filprove::cuda {

// The rows from `begin` to `end`, both of which must start an instance or be past the last.
struct RowRange {
  CircuitView circuit;
  WitnessView witness;
  uint32_t begin = 0;
  uint32_t end = 0;
};

// out[i] = the value of that side of row i.
void enqueue_rows(Stream& stream, const RowRange& rows, r1cs::Side side, Fr* out);

// a_slope[i] = a_i * b_slope[i] + b_i * a_slope[i], with a_i less one in a row that checks a bit.
// If given, nonzero[i] says whether that is nonzero.
void enqueue_cross_terms(Stream& stream, const RowRange& rows, Fr* a_slope, const Fr* b_slope,
                         uint32_t* nonzero);

}  // namespace filprove::cuda
