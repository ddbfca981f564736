// For how many blocks on a multiprocessor the heavy kernels are compiled. Fewer blocks get more
// registers. How many a card really holds is in its Traits.
#pragma once

#include <cstddef>
#include <cstdint>

namespace filprove::cuda {

inline constexpr uint32_t kBlockThreads = 128;
inline constexpr uint32_t kNttWarps = 8;
inline constexpr int kNttBlocks = 2;

// For kernels that add points of this size in XYZZ form.
constexpr int curve_blocks(size_t point_bytes) { return point_bytes == 96 ? 3 : 2; }

// Affine additions: a block has as many threads as 48 KiB of shared memory allow.
inline constexpr int kAffineBlocks = 4;
inline constexpr uint32_t kAffineSharedBytes = 48 << 10;
constexpr uint32_t affine_threads(size_t point_bytes) { return point_bytes == 96 ? 128 : 64; }

constexpr uint64_t divide_up(uint64_t a, uint64_t b) { return (a + b - 1) / b; }

}  // namespace filprove::cuda
