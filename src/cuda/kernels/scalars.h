// From field elements and bits to the entries that a pass sorts.
#pragma once

#include "cuda/kernels/views.h"
#include "cuda/plan/msm_plan.h"
#include "cuda/runtime.h"

namespace filprove::cuda {

// out[i] = factor * values[i]. With `reversed_bits`, i is reversed in that many bits for `values`,
// and out.count must be that power of two.
void enqueue_scalars(Stream& stream, const Fr* values, const Fr& factor, unsigned reversed_bits,
                     const ScalarsView& out);

// From `count` plain integers. With `places`, the running count of those that are not zero, it
// keeps only those, and writes out.points.
void enqueue_plain_scalars(Stream& stream, const Fr* integers, uint32_t count,
                           const uint32_t* places, const ScalarsView& out);

// The values of the members, in order, for one witness after another. Null stands for all
// `variables`.
void enqueue_member_scalars(Stream& stream, const WitnessesView& witnesses,
                            const r1cs::BitmapWord* is_field, const r1cs::BitmapWord* members,
                            uint32_t variables, const ScalarsView& out);

// Some points, in some groups of buckets.
struct PassRange {
  uint32_t first_point = 0;
  uint32_t points = 0;
  uint32_t first_group = 0;
  uint32_t groups = 0;
};

// An entry for each point in each group, whose reference counts from the pass's first point.
void enqueue_digit_entries(Stream& stream, const MsmPlan& plan, const MsmBuffers& buffers,
                           const ScalarsView& scalars, const PassRange& range);

// The aux variables of a pass's points.
struct VariableRange {
  const r1cs::BitmapWord* members = nullptr;  // null for all
  const r1cs::BitmapWord* field_members = nullptr;
  uint32_t first_point = 0;
  uint32_t begin = 0;
  uint32_t end = 0;
};

// An entry for each point, whose key has a bit from each witness. The points of field variables are
// copied to `field_points` instead, by their rank in range.field_members.
void enqueue_pattern_entries(Stream& stream, const MsmPlan& plan, const MsmBuffers& buffers,
                             const WitnessesView& witnesses, const VariableRange& range,
                             const std::byte* points, std::byte* field_points);

}  // namespace filprove::cuda
