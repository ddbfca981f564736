#pragma once

#include "cuda/arith/field.h"
#include "cuda/kernels/views.h"

namespace filprove::cuda {

// Sets scalar i from an integer below r.
FILPROVE_HOST_DEVICE void store(const ScalarsView& out, size_t i, const Scalar::Integer& integer) {
  const Scalar::Integer nearest = nearest_to_zero(integer);
  FILPROVE_UNROLL
  for (int word = 0; word < Scalar::kLimbs; ++word) out.word(i, word) = nearest[word];
}

}  // namespace filprove::cuda
