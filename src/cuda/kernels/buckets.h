// The kernels of a sum of points: see plan/msm_plan.h. All pointers are device memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cuda/plan/msm_plan.h"
#include "cuda/runtime.h"

namespace filprove::cuda {

// An entry's reference is the index of its point, with this bit set to negate it.
inline constexpr uint32_t kNegated = 0x80000000;

// Adds each of `entries` entries, in buffers.keys.current and buffers.references.current, to its
// bucket. A key counts buckets from the start of `first_group`; the key just past the last of
// `groups` groups marks an entry to skip.
template <class Group>
void enqueue_pass(Stream& stream, const MsmPlan& plan, MsmBuffers buffers, const std::byte* bases,
                  uint32_t entries, uint32_t first_group, uint32_t groups);

// Writes bucket_bits + 1 XYZZ points a group to buffers.planes: for each j the sum of the buckets
// whose number has bit j set, and then the sum of all. Destroys the buckets.
template <class Group>
void enqueue_fold(Stream& stream, const MsmPlan& plan, const MsmBuffers& buffers);

}  // namespace filprove::cuda
