// Marks code that is compiled for both the host and the GPU.
#pragma once

#ifdef __CUDACC__
#define FILPROVE_HOST_DEVICE __host__ __device__ __forceinline__
// Also for both, but called instead of inlined.
#define FILPROVE_OUT_OF_LINE __host__ __device__ __noinline__
#else
#define FILPROVE_HOST_DEVICE inline
#define FILPROVE_OUT_OF_LINE inline
#endif

#ifdef __CUDA_ARCH__
#define FILPROVE_UNROLL _Pragma("unroll")
#define FILPROVE_ROLLED _Pragma("unroll 1")
#else
#define FILPROVE_UNROLL
#define FILPROVE_ROLLED
#endif

// States a bound on which arithmetic or indexing relies. It is checked wherever kernels run on the
// host, as in the emulated and sanitizer builds, and costs nothing on a GPU.
#ifdef __CUDACC__
#define FILPROVE_ASSERT(...) static_cast<void>(0)
#else
#include <cassert>
#define FILPROVE_ASSERT(...) assert((__VA_ARGS__))
#endif
