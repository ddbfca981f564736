// From field elements and bits to the scalars and buckets by which a pass sorts.
#pragma once

#include "cuda/device/runtime.h"
#include "cuda/kernels/views.h"

namespace filprove::cuda {

// out[i] = factor * values[i]. With `reversed_bits`, i is reversed in that many bits for `values`,
// and out.count must be that power of two. `out` may take the place of the values.
void enqueue_scalars(Stream& stream, const Fr* values, const Fr& factor, unsigned reversed_bits,
                     const ScalarsView& out);

// From out.count plain integers, whose place it may take.
void enqueue_plain_scalars(Stream& stream, const Fr* integers, const ScalarsView& out);

// The aux variables of some consecutive points.
struct VariableRange {
  const r1cs::BitmapWord* members = nullptr;  // null for all
  uint32_t first_point = 0;
  uint32_t begin = 0;
  uint32_t end = 0;
};

// The values of the range's members, in order, for one witness after another.
void enqueue_member_scalars(Stream& stream, const WitnessesView& witnesses,
                            const r1cs::BitmapWord* is_field, const VariableRange& range,
                            const ScalarsView& out);

// For each point, a bucket of `bucket_bits` bits or kNoBucket: a bit from each witness, under the
// low bits of the point's own number.
void enqueue_patterns(Stream& stream, const WitnessesView& witnesses, const VariableRange& range,
                      uint32_t bucket_bits, uint32_t* buckets);

}  // namespace filprove::cuda
