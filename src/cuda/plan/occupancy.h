// How many blocks the heavy kernels keep on a multiprocessor. Fewer blocks get more registers. Each
// is the quickest of its neighbours in kernels_bench on an H100.
#pragma once

#include <cstddef>
#include <cstdint>

namespace filprove::cuda {

inline constexpr uint32_t kBlockThreads = 128;
inline constexpr int kNttBlocks = 4;

// For kernels that add points of this size: in XYZZ form, and in batches of affine ones.
constexpr int curve_blocks(size_t point_bytes) { return point_bytes == 96 ? 3 : 2; }
constexpr int affine_blocks(size_t point_bytes) { return point_bytes == 96 ? 4 : 2; }

}  // namespace filprove::cuda
