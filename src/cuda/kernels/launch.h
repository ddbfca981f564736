// Starts kernels, which are function objects. Without nvcc they run in a loop on the calling
// thread, which is how tests without a GPU exercise them.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "base/portable.h"
#include "cuda/plan/occupancy.h"
#include "cuda/runtime.h"

namespace filprove::cuda {

// The same memory, as the kernels' type with the same bytes.
template <class To, class From>
FILPROVE_SHARED auto* as(From* pointer) {
  if constexpr (std::is_const_v<From>) {
    return reinterpret_cast<const To*>(pointer);
  } else {
    return reinterpret_cast<To*>(pointer);
  }
}

// Sixteen bytes of a block's shared memory.
struct alignas(16) Quad {
  std::array<uint32_t, 4> word;
};

// Reads 16 bytes at a time, which the compiler does not always choose to.
template <class T>
FILPROVE_SHARED T load(const T* from) {
#ifdef __CUDA_ARCH__
  union {
    T value;
    uint4 quads[sizeof(T) / 16];
  } both;
  FILPROVE_UNROLL
  for (size_t i = 0; i < sizeof(T) / 16; ++i) both.quads[i] = as<uint4>(from)[i];
  return both.value;
#else
  return *from;
#endif
}

// For each turn of a loop too long for the instruction cache: the warps of a block then fetch its
// code once for all. All of its threads must call it together.
FILPROVE_SHARED void keep_in_step() {
#ifdef __CUDA_ARCH__
  __syncthreads();
#endif
}

#ifdef __CUDACC__

template <int kBlocks, class Kernel>
__global__ void __launch_bounds__(kBlockThreads, kBlocks)
    run_threads(uint32_t count, const __grid_constant__ Kernel kernel) {
  const uint32_t thread = (blockIdx.x * kBlockThreads) + threadIdx.x;
  if (thread < count) kernel(thread);
}

template <int kBlocks, int kQuads, class Kernel>
__global__ void __launch_bounds__(kBlockThreads, kBlocks)
    run_blocks(uint32_t phases, const __grid_constant__ Kernel kernel) {
  __shared__ Quad shared[kQuads];
  FILPROVE_ROLLED
  for (uint32_t phase = 0; phase < phases; ++phase) {
    if (phase > 0) __syncthreads();
    kernel(phase, blockIdx.x, threadIdx.x, shared);
  }
}

#endif

// Runs kernel(i) for each i below `count`. The compiler leaves each thread few enough registers for
// kBlocks blocks on a multiprocessor.
template <int kBlocks = 1, class Kernel>
void launch(Stream& stream, uint32_t count, const Kernel& kernel) {
  if (count == 0) return;
#ifdef __CUDACC__
  const uint32_t blocks = (count + kBlockThreads - 1) / kBlockThreads;
  run_threads<kBlocks>
      <<<blocks, kBlockThreads, 0, static_cast<cudaStream_t>(stream.handle())>>>(count, kernel);
  check_launch();
#else
  (void)stream;
  // Backwards, so that a thread which relies on those before it shows.
  for (uint32_t thread = count; thread-- > 0;) kernel(thread);
#endif
}

// Runs kernel(phase, block, thread, shared), with a barrier in each block between phases.
template <int kBlocks, int kQuads, class Kernel>
void launch_phases(Stream& stream, uint32_t blocks, uint32_t threads, uint32_t phases,
                   const Kernel& kernel) {
#ifdef __CUDACC__
  run_blocks<kBlocks, kQuads>
      <<<blocks, threads, 0, static_cast<cudaStream_t>(stream.handle())>>>(phases, kernel);
  check_launch();
#else
  (void)stream;
  std::vector<Quad> shared(kQuads);
  for (uint32_t block = 0; block < blocks; ++block) {
    for (uint32_t phase = 0; phase < phases; ++phase) {
      for (uint32_t thread = threads; thread-- > 0;) kernel(phase, block, thread, shared.data());
    }
  }
#endif
}

// The first index below `count` for which `before` is false; it must be true for a prefix.
template <class Predicate>
FILPROVE_SHARED uint32_t partition_point(uint32_t count, const Predicate& before) {
  uint32_t low = 0;
  while (low < count) {
    const uint32_t middle = low + ((count - low) / 2);
    if (before(middle)) {
      low = middle + 1;
    } else {
      count = middle;
    }
  }
  return low;
}

}  // namespace filprove::cuda
