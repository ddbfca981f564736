// Applies a matrix to a witness, straight from the templates and the packed values.
#pragma once

#include "cuda/device/runtime.h"
#include "cuda/kernels/views.h"

namespace filprove::cuda {

// Some consecutive instances, and their rows from `begin` to `end`.
struct RowRange {
  CircuitView circuit;
  WitnessView witness;
  uint32_t begin = 0;
  uint32_t end = 0;
  uint32_t first_instance = 0;
  uint32_t instances = 0;
  bool takes_small = true;  // these rows read only the witness's bits
  bool takes_general = true;
};

// out[i] = the value of that side of row i. With `codes`, only where codes[i] becomes kInVector,
// and not that value.
void enqueue_rows(Stream& stream, const RowRange& rows, r1cs::Side side, Fr* out,
                  int8_t* codes = nullptr);

// Sets a bit in `kept` for each row in which the cross terms need b_slope, and counts each word's
// bits. Both arrays get rows.end / 32 + 1 words; rows.begin must be zero. Reads only bits.
void enqueue_slope_rows(Stream& stream, const RowRange& rows, uint32_t* kept, uint32_t* counts);

// (a_i - a0_i) * b_slope[i] + (b_i - b0_i) * a_slope[i], with the circuit's row offsets. The slopes
// are plain integers. The results go to `out`; or, if that has no words, back to a_slope.
void enqueue_cross_terms(Stream& stream, const RowRange& rows, Fr* a_slope,
                         const StashView& b_slope, const ScalarsView& out);

}  // namespace filprove::cuda
