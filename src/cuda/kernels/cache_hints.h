// Accesses to device memory that say what the L1 cache should keep.
#pragma once

#include "cuda/kernels/launch.h"

namespace filprove::cuda {

// For a table that no kernel in flight writes. It is the last to be evicted.
FILPROVE_HOST_DEVICE Quad load_kept(const Quad* from) {
#ifdef __CUDA_ARCH__
  Quad value;
  asm("ld.global.nc.L1::evict_last.v4.u32 {%0, %1, %2, %3}, [%4];"
      : "=r"(value.word[0]), "=r"(value.word[1]), "=r"(value.word[2]), "=r"(value.word[3])
      : "l"(from));
  return value;
#else
  return *from;
#endif
}

// These two leave the cache as it is.
FILPROVE_HOST_DEVICE Quad load_once(const Quad* from) {
#ifdef __CUDA_ARCH__
  Quad value;
  asm volatile("ld.global.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(value.word[0]), "=r"(value.word[1]), "=r"(value.word[2]), "=r"(value.word[3])
               : "l"(from));
  return value;
#else
  return *from;
#endif
}
FILPROVE_HOST_DEVICE void store_once(Quad* to, const Quad& value) {
#ifdef __CUDA_ARCH__
  asm volatile("st.global.L1::no_allocate.v4.u32 [%4], {%0, %1, %2, %3};"
               :
               : "r"(value.word[0]), "r"(value.word[1]), "r"(value.word[2]), "r"(value.word[3]),
                 "l"(to)
               : "memory");
#else
  *to = value;
#endif
}

}  // namespace filprove::cuda
