// Points as key files hold them: big-endian integers, the imaginary part first, and three flag bits
// at the top of the first byte.
#pragma once

#include "cuda/arith/point.h"

namespace filprove::cuda {

// The first byte is the low end of the first word.
inline constexpr uint32_t kIdentityFlag = 0x40;
inline constexpr uint32_t kFlags = 0xe0;

FILPROVE_HOST_DEVICE Fp::Integer reverse_bytes(const Fp::Integer& in) {
  Fp::Integer out;
  FILPROVE_UNROLL
  for (int i = 0; i < Fp::kLimbs; ++i) {
    const uint32_t word = in[Fp::kLimbs - 1 - i];
    out[i] = word << 24 | (word << 8 & 0xff0000) | (word >> 8 & 0xff00) | word >> 24;
  }
  return out;
}

FILPROVE_HOST_DEVICE Fp encoded(const Fp& value) { return {reverse_bytes(value.integer())}; }
FILPROVE_HOST_DEVICE Fp2 encoded(const Fp2& value) {
  return {encoded(value.im), encoded(value.re)};
}
FILPROVE_HOST_DEVICE Fp decoded(const Fp& bytes) { return Fp::of(reverse_bytes(bytes.limbs)); }
FILPROVE_HOST_DEVICE Fp2 decoded(const Fp2& bytes) {
  return {decoded(bytes.im), decoded(bytes.re)};
}
FILPROVE_HOST_DEVICE uint32_t& first_word(Fp& bytes) { return bytes.limbs[0]; }
FILPROVE_HOST_DEVICE uint32_t& first_word(Fp2& bytes) { return bytes.re.limbs[0]; }

template <class F>
FILPROVE_HOST_DEVICE AffinePoint<F> encoded(const AffinePoint<F>& point) {
  AffinePoint<F> bytes{encoded(point.x), encoded(point.y)};
  if (point.is_identity()) first_word(bytes.x) = kIdentityFlag;
  return bytes;
}

}  // namespace filprove::cuda
