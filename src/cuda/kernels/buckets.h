// The kernels of an MSM that add points: see plan/msm_plan.h. All pointers are device memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cuda/device/runtime.h"
#include "cuda/plan/msm_plan.h"

namespace filprove::cuda {

// The chains that are in a plan's buffers (see chains.h), with what they read and write.
struct ChainWork {
  const MsmPlan& plan;
  const MsmBuffers& buffers;
  ChainLoad load;
  const std::byte* points;
  std::byte* buckets;
  bool affine;    // the coordinates of buckets and partial sums, else XYZZ
  bool is_first;  // the buckets are still empty
};

// On a multiprocessor of the selected device.
uint32_t affine_blocks_that_fit();

// Adds up one of load.parts parts of the chains, in affine coordinates.
template <class Group>
void enqueue_affine_chains(Stream& stream, const ChainWork& work, uint32_t part);
// The same in XYZZ coordinates.
template <class Group>
void enqueue_xyzz_chains(Stream& stream, const ChainWork& work, uint32_t part);

// After all parts: adds the partial sums of the pieces to their buckets.
template <class Group>
void enqueue_partial_sums(Stream& stream, const ChainWork& work);

// Writes plan.planes() XYZZ points for each group to buffers.planes: for each j the sum of the
// buckets whose number has bit j set, and last the sum of all. Destroys the buckets.
template <class Group>
void enqueue_fold(Stream& stream, const MsmPlan& plan, const MsmBuffers& buffers);

}  // namespace filprove::cuda
