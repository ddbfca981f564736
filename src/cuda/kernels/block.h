// Kernels whose threads work together in blocks. Such a kernel is written from the block's side, so
// that without nvcc one host thread can play all of its threads in turn.
#pragma once

#include <cstring>

#include "cuda/kernels/launch.h"

namespace filprove::cuda {

template <uint32_t kThreads>
struct Block {
  // Runs body(thread) on every thread, and then waits for all of them. Code between such calls runs
  // on every thread too, and must come out the same on each.
  template <class Body>
  FILPROVE_HOST_DEVICE void each(const Body& body) const {
#ifdef __CUDA_ARCH__
    body(threadIdx.x);
    __syncthreads();
#else
    for (uint32_t thread = kThreads; thread-- > 0;) body(thread);
#endif
  }

  // The same for body(i), with each i below `count`.
  template <class Body>
  FILPROVE_HOST_DEVICE void each_below(uint32_t count, const Body& body) const {
    each([&](uint32_t thread) {
      for (uint32_t i = thread; i < count; i += kThreads) body(i);
    });
  }

  // Registers that a thread keeps from one call of `each` to the next.
  template <class T>
  struct PerThread {
#ifdef __CUDA_ARCH__
    __device__ __forceinline__ T& operator[](uint32_t /*thread*/) { return value; }
    T value;
#else
    FILPROVE_HOST_DEVICE T& operator[](uint32_t thread) { return values[thread]; }
    std::array<T, kThreads> values;
#endif
  };

  uint32_t index;
  Quad* shared;
};

// Returns the value before.
FILPROVE_HOST_DEVICE uint32_t atomic_add(uint32_t& counter, uint32_t amount) {
#ifdef __CUDA_ARCH__
  return atomicAdd(&counter, amount);
#else
  return (counter += amount) - amount;
#endif
}

#ifdef __CUDACC__
template <int kBlocks, uint32_t kThreads, class Kernel>
__global__ void __launch_bounds__(kThreads, resident_blocks(kBlocks, kThreads))
    run_block(const __grid_constant__ Kernel kernel) {
  extern __shared__ Quad block_memory[];
  kernel(Block<kThreads>{blockIdx.x, block_memory});
}
#endif

// How many blocks of launch_blocks a multiprocessor of the selected device holds.
template <int kBlocks, uint32_t kThreads, class Kernel>
uint32_t blocks_that_fit([[maybe_unused]] size_t shared_bytes) {
#ifdef __CUDACC__
  const auto* function = reinterpret_cast<const void*>(run_block<kBlocks, kThreads, Kernel>);
  return blocks_that_fit(KernelShape{function, kThreads, shared_bytes});
#else
  return kBlocks;
#endif
}

// Runs kernel(Block<kThreads>) for each block, with up to Traits::block_shared_bytes of shared
// memory. The compiler leaves each thread few enough registers for kBlocks blocks on a
// multiprocessor. See prepare_launch for `most_blocks`.
template <int kBlocks, uint32_t kThreads, class Kernel>
void launch_blocks(Stream& stream, uint32_t blocks, size_t shared_bytes, const Kernel& kernel,
                   [[maybe_unused]] uint32_t most_blocks = 0) {
  if (blocks == 0) return;
#ifdef __CUDACC__
  const auto* function = reinterpret_cast<const void*>(run_block<kBlocks, kThreads, Kernel>);
  shared_bytes = prepare_launch({function, kThreads, shared_bytes}, most_blocks);
  run_block<kBlocks, kThreads>
      <<<blocks, kThreads, shared_bytes, static_cast<cudaStream_t>(stream.handle())>>>(kernel);
  check_launch();
#else
  (void)stream;
  FILPROVE_ASSERT(shared_bytes <= device_traits().block_shared_bytes);
  std::vector<Quad> shared((shared_bytes + sizeof(Quad) - 1) / sizeof(Quad));
  for (uint32_t block = blocks; block-- > 0;) {
    std::memset(shared.data(), 0xa5, shared_bytes);
    kernel(Block<kThreads>{block, shared.data()});
  }
#endif
}

}  // namespace filprove::cuda
