// Copies from device memory to shared memory that arrive while the thread computes. Cards before
// Ampere lack the instruction, and copy at once.
#pragma once

#ifdef __CUDACC__
#include <cuda_pipeline_primitives.h>
#endif

#include <bit>

#include "cuda/kernels/launch.h"

namespace filprove::cuda {

inline constexpr uint32_t kWarp = 32;

FILPROVE_HOST_DEVICE void fetch(Quad* to, const Quad* from) {
#ifdef __CUDA_ARCH__
  __pipeline_memcpy_async(to, from, sizeof(Quad));
#else
  *to = *from;
#endif
}

// Fetches *from to slots[thread]. All threads of a warp call it together, when none of them still
// needs its slot. Neighbours help each other, so that each value is asked for in one piece.
template <class T>
FILPROVE_HOST_DEVICE void fetch_scattered(T* slots, uint32_t thread, const T* from) {
#ifdef __CUDA_ARCH__
  constexpr uint32_t kQuads = sizeof(T) / sizeof(Quad);
  constexpr uint32_t kTeam = std::bit_ceil(kQuads);
  const uint32_t part = thread % kTeam;
  __syncwarp();
  FILPROVE_UNROLL
  for (uint32_t member = 0; member < kTeam; ++member) {
    const auto address = __shfl_sync(~0U, reinterpret_cast<uintptr_t>(from), member, kTeam);
    if (part < kQuads) {
      fetch(as<Quad>(slots + (thread - part) + member) + part,
            reinterpret_cast<const Quad*>(address) + part);
    }
  }
#else
  slots[thread] = *from;
#endif
}

// Call right after the fetches: the wait would also be for any load that came in between.
FILPROVE_HOST_DEVICE void close_fetches() {
#ifdef __CUDA_ARCH__
  __pipeline_commit();
#endif
}

// Waits for all that the warp has fetched.
FILPROVE_HOST_DEVICE void await_fetches() {
#ifdef __CUDA_ARCH__
  __pipeline_wait_prior(0);
  __syncwarp();
#endif
}

// Reads shared memory, `stride` quads apart, here and now: the compiler would rather keep an
// earlier copy in registers, and spill others.
template <class T>
FILPROVE_HOST_DEVICE T read_shared(const Quad* from, uint32_t stride = 1) {
  std::array<Quad, sizeof(T) / sizeof(Quad)> quads;
  FILPROVE_UNROLL
  for (uint32_t i = 0; i < quads.size(); ++i) {
#ifdef __CUDA_ARCH__
    auto& word = quads[i].word;
    asm volatile("ld.volatile.shared.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(word[0]), "=r"(word[1]), "=r"(word[2]), "=r"(word[3])
                 : "r"(static_cast<uint32_t>(__cvta_generic_to_shared(from + (i * stride))))
                 : "memory");
#else
    quads[i] = from[i * stride];
#endif
  }
  return std::bit_cast<T>(quads);
}

template <class T>
FILPROVE_HOST_DEVICE T read_shared(const T& value) {
  return read_shared<T>(as<Quad>(&value));
}

}  // namespace filprove::cuda
