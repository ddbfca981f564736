// For blocks whose warps act as one, as tensor core instructions need. Without nvcc their warps and
// lanes are loops, so tests run the same code.
#pragma once

#include "cuda/kernels/block.h"

namespace filprove::cuda {

inline constexpr uint32_t kLanes = 32;

// A value in each lane of a warp. On a GPU a lane can reach only its own.
template <class T>
class PerLane {
 public:
  FILPROVE_HOST_DEVICE T& operator[](uint32_t lane) { return values_[lane % kHeld]; }
  FILPROVE_HOST_DEVICE const T& operator[](uint32_t lane) const { return values_[lane % kHeld]; }

 private:
#ifdef __CUDA_ARCH__
  static constexpr uint32_t kHeld = 1;
#else
  static constexpr uint32_t kHeld = kLanes;
#endif
  std::array<T, kHeld> values_;
};

// Runs body(lane) in each lane of the warp.
template <class Body>
FILPROVE_HOST_DEVICE void each_lane(const Body& body) {
#ifdef __CUDA_ARCH__
  body(threadIdx.x % kLanes);
#else
  for (uint32_t lane = kLanes; lane-- > 0;) body(lane);
#endif
}

// Lane i gets what lane i ^ mask has.
FILPROVE_HOST_DEVICE PerLane<uint32_t> exchange(const PerLane<uint32_t>& words, uint32_t mask) {
  PerLane<uint32_t> result;
#ifdef __CUDA_ARCH__
  result[0] = __shfl_xor_sync(~0U, words[0], mask);
#else
  each_lane([&](uint32_t lane) { result[lane] = words[lane ^ mask]; });
#endif
  return result;
}

// Lets a warp's lanes read what each other wrote to shared memory.
FILPROVE_HOST_DEVICE void sync_lanes() {
#ifdef __CUDA_ARCH__
  __syncwarp();
#endif
}

// Likewise for a block's warps.
FILPROVE_HOST_DEVICE void sync_warps() {
#ifdef __CUDA_ARCH__
  __syncthreads();
#endif
}

// A value that all lanes have. The compiler then knows as much, and nothing else about it.
FILPROVE_HOST_DEVICE uint32_t uniform_below(uint32_t value, [[maybe_unused]] uint32_t bound) {
#ifdef __CUDA_ARCH__
  value = __shfl_sync(~0U, value, 0);
  __builtin_assume(value < bound);
#endif
  return value;
}

// Shares body(0) to body(kTurns - 1) among the block's kWarps warps.
template <uint32_t kWarps, uint32_t kTurns, class Body>
FILPROVE_HOST_DEVICE void each_warp(const Body& body) {
  static_assert(kTurns % kWarps == 0);
#ifdef __CUDA_ARCH__
  const uint32_t warp = uniform_below(threadIdx.x / kLanes, kWarps);
  FILPROVE_ROLLED
  for (uint32_t first = 0; first < kTurns; first += kWarps) body(first + warp);
#else
  for (uint32_t turn = kTurns; turn-- > 0;) body(turn);
#endif
}

}  // namespace filprove::cuda
