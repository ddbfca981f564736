// The kernel that makes the points of development keys. All pointers are device memory.
#pragma once

#include "cuda/device/runtime.h"
#include "math/curve.h"
#include "math/digits.h"

namespace filprove::cuda {

// out[i] = scalars[i] times the base of a FixedBase table, as key files hold it.
template <class Group>
void enqueue_multiples(Stream& stream, const Affine<Group>* table, const Windows& windows,
                       const Fr* scalars, uint32_t count, Affine<Group>* out);

}  // namespace filprove::cuda
