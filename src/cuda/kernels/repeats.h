// Finds equal scalars among a pass's. Merkle paths share their upper nodes and a short WindowPoSt
// partition repeats its last sector, and equal hashes have equal variables. Adding their points
// first costs one addition for each, instead of one in every window.
#pragma once

#include "cuda/kernels/bucket_sort.h"

namespace filprove::cuda {

// Numbers the repeated values of each set, up to plan.merged_points(). Each moves to its place in
// buffers.merged_scalars, and becomes zero wherever it stood. buffers.references then has, for each
// set and point, that number or kNoBucket. Some repeats may be missed, which only costs time.
void enqueue_find_repeats(Stream& stream, const MsmPlan& plan, const MsmBuffers& buffers,
                          const PassScalars& pass);

}  // namespace filprove::cuda
