// Number-theoretic transforms in place on the device, without scaling and without reordering.
//
// For a root p of order n, both directions compute out_k = sum_i in_i * p^(ik), on Montgomery
// forms. They differ in which of the two arrays stands in bit-reversed order.
#pragma once

#include <cstdint>

#include "cuda/runtime.h"
#include "math/fr.h"

namespace filprove::cuda {

struct FixedFactor;

// A function of an index as two short tables: low[i % 2^low_bits] times, or plus,
// high[i / 2^low_bits].
struct SplitTable {
  const Fr* low = nullptr;  // null for no table
  const Fr* high = nullptr;
  uint32_t low_bits = 0;
  bool additive = false;
};

struct NttRoot {
  // The size of `twiddles`.
  static uint32_t twiddle_count(unsigned log_size);

  unsigned log_size = 0;                  // at least 3
  const FixedFactor* twiddles = nullptr;  // p^reverse(j), reversed in log_size - 1 bits
  SplitTable powers;                      // p^i
};

// Work that rides along with a transform into reversed order, by position in the array.
struct NttExtras {
  const Fr* times = nullptr;    // multiplies the input
  SplitTable scale;             // multiplies the output
  Fr* subtract_from = nullptr;  // the output is subtracted from this, instead of being stored
};

void enqueue_to_reversed(Stream& stream, const NttRoot& root, Fr* values,
                         const NttExtras& extras = {});
void enqueue_from_reversed(Stream& stream, const NttRoot& root, Fr* values);

}  // namespace filprove::cuda
