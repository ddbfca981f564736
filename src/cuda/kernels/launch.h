// Starts kernels, which are function objects. Without nvcc they run in a loop on the calling
// thread, which is how tests without a GPU exercise them.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "base/portable.h"
#include "cuda/device/runtime.h"
#include "cuda/plan/occupancy.h"

namespace filprove::cuda {

// The same memory, as the kernels' type with the same bytes.
template <class To, class From>
FILPROVE_HOST_DEVICE auto* as(From* pointer) {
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
FILPROVE_HOST_DEVICE T load(const T* from) {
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
FILPROVE_HOST_DEVICE void keep_in_step() {
#ifdef __CUDA_ARCH__
  __syncthreads();
#endif
}

#ifdef __CUDACC__

// The blocks that are wanted, or as many as a multiprocessor of the target architecture can hold.
constexpr int resident_blocks(int wanted, int block_threads) {
#if __CUDA_ARCH__ == 750
  constexpr int kThreads = 1024;
#elif __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
  constexpr int kThreads = 2048;
#else
  constexpr int kThreads = 1536;
#endif
  return std::min(wanted, kThreads / block_threads);
}

template <int kBlocks, class Kernel>
__global__ void __launch_bounds__(kBlockThreads, resident_blocks(kBlocks, kBlockThreads))
    run_threads(uint32_t count, const __grid_constant__ Kernel kernel) {
  const uint32_t thread = (blockIdx.x * kBlockThreads) + threadIdx.x;
  if (thread < count) kernel(thread);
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

// The first index below `count` for which `before` is false; it must be true for a prefix.
template <class Predicate>
FILPROVE_HOST_DEVICE uint32_t partition_point(uint32_t count, const Predicate& before) {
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
