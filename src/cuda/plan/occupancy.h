// How many threads the heavy kernels keep on a multiprocessor. Fewer threads get more registers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace filprove::cuda {

inline constexpr uint32_t kBlockThreads = 128;
#ifndef G1_BLOCKS
#define G1_BLOCKS 3
#endif
#ifndef NTT_BLOCKS
#define NTT_BLOCKS 4
#endif
inline constexpr int kNttBlocks = NTT_BLOCKS;

// For kernels that add points of this size.
constexpr int curve_blocks(size_t point_bytes) { return point_bytes == 96 ? G1_BLOCKS : 2; }

}  // namespace filprove::cuda
