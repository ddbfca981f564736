// A counting sort of a pass's entries by bucket, straight into chains (see chains.h). An entry is a
// point in one group of buckets. Those that add nothing, such as a zero digit's, are dropped.
#pragma once

#include "cuda/device/runtime.h"
#include "cuda/kernels/views.h"
#include "cuda/plan/msm_plan.h"

namespace filprove::cuda {

// The scalars of some consecutive points, in each set.
struct PassScalars {
  ScalarsView scalars;
  uint32_t first = 0;
  uint32_t points = 0;
};

// By the digits of these scalars, and of buffers.merged_scalars if the plan merges.
void enqueue_digit_sort(Stream& stream, const MsmPlan& plan, const MsmBuffers& buffers,
                        const PassScalars& pass);

inline constexpr uint32_t kNoBucket = ~0U;

// By what buffers.references has for each group and point: a bucket, or kNoBucket.
void enqueue_key_sort(Stream& stream, const SortPlan& plan, const MsmBuffers& buffers,
                      uint32_t points);

}  // namespace filprove::cuda
