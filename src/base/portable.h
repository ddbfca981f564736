// Marks code that the host and the GPU share.
#pragma once

#ifdef __CUDACC__
#define FILPROVE_SHARED __host__ __device__ __forceinline__
#define FILPROVE_SHARED_CALL __host__ __device__ __noinline__
#else
#define FILPROVE_SHARED inline
#define FILPROVE_SHARED_CALL inline
#endif

#ifdef __CUDA_ARCH__
#define FILPROVE_UNROLL _Pragma("unroll")
#define FILPROVE_ROLLED _Pragma("unroll 1")
#else
#define FILPROVE_UNROLL
#define FILPROVE_ROLLED
#endif
