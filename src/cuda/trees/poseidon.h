// Poseidon hashes of nodes in device memory.
#pragma once

#include <cstdint>

#include "cuda/device/runtime.h"
#include "math/fr.h"

namespace filprove::cuda {

// Digest i is the hash of inputs[i * hash_stride + j * input_stride], for j below the arity.
struct Hashes {
  uint32_t arity = 0;               // 2, 8 or 11
  const uint8_t* tables = nullptr;  // a copy of poseidon_tables(arity)
  const Fr::Limbs* inputs = nullptr;
  uint32_t hash_stride = 0;
  uint32_t input_stride = 0;
  Fr::Limbs* digests = nullptr;
  uint32_t count = 0;
};

// Each multiprocessor runs one block, whose warps take 32 hashes after 32.
struct HashGrid {
  static constexpr uint32_t kMaxWarps = 12;
  // A warp's state, in shared memory: a slot for each element, and one for scratch.
  static constexpr uint32_t warp_bytes(uint32_t arity) { return (arity + 2) * 1024; }

  [[nodiscard]] uint32_t hashes_at_once() const { return blocks * warps * 32; }

  uint32_t blocks = 0;
  uint32_t warps = 0;
};

void enqueue_poseidon(Stream& stream, const HashGrid& grid, const Hashes& hashes);

}  // namespace filprove::cuda
