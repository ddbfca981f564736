// The part of Poseidon that runs on the integer multiplier, one hash to a lane.
//
// B is 2^32 and R is 2^256, which is 2.208 r. No value is ever compared with r: a state element is
// below 1.001 r, and the bounds that follow from that stay below R.
#pragma once

#include "cuda/arith/field.h"

namespace filprove::cuda {

using Element = Limbs<8>;
using Unreduced = Limbs<9>;

// By how much fifth_power() is too large.
inline constexpr uint32_t kPowerExcess = MontgomerySum<ScalarModulus>::kExcess;

// a^2 / R modulo r, below a^2 / R + r. 84 limb products.
FILPROVE_HOST_DEVICE Element montgomery_square(const Element& a) {
  Columns<8> columns;
  FILPROVE_UNROLL
  for (int i = 0; i < 8; ++i) {
    columns.add_alternate(a, i + 1, a[i], i);
    columns.add_alternate(a, i + 2, a[i], i);
  }
  Limbs<16> square = columns.total();
  FILPROVE_UNROLL
  for (int i = 15; i > 0; --i) square[i] = square[i] << 1 | square[i - 1] >> 31;
  // The reduction expects its excess at the start too, and this limb is still empty.
  square[0] = kPowerExcess;
  Chain diagonal;
  FILPROVE_UNROLL
  for (int i = 0; i < 8; ++i) diagonal.add_product(square[2 * i], square[(2 * i) + 1], a[i], a[i]);

  MontgomerySum<ScalarModulus> sum(slice<0, 8>(square));
  FILPROVE_UNROLL
  for (int i = 0; i < 8; ++i) sum.reduce_row(i);
  Element result = sum.result() + slice<8, 8>(square);
  subtract(result, Element{{kPowerExcess}});
  return result;
}

// x^5 / R^4 + kPowerExcess modulo r, from x and the result of squaring it twice. The squares are
// below 1.46 r and 1.96 r, and this is below 1.89 r.
FILPROVE_HOST_DEVICE Element fifth_power(const Element& x, const Element& fourth) {
  return montgomery_product<ScalarModulus>(x, fourth);
}
FILPROVE_HOST_DEVICE Element fifth_power(const Element& x) {
  return fifth_power(x, montgomery_square(montgomery_square(x)));
}

FILPROVE_HOST_DEVICE Unreduced widened(const Element& a) {
  return {{a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], 0}};
}

// sum + a * factor + small, modulo B^N.
template <int N>
FILPROVE_HOST_DEVICE Limbs<N> multiply_add(Limbs<N> sum, const Limbs<N>& a, uint32_t factor,
                                           uint32_t small = 0) {
  Limbs<N> odd{{small}};
  FILPROVE_UNROLL
  for (int i = 1; i < N; i += 2) {
    const uint64_t product = uint64_t{a[i]} * factor;
    odd[i] = static_cast<uint32_t>(product);
    if (i + 1 < N) odd[i + 1] = static_cast<uint32_t>(product >> 32);
  }
  Chain even;
  FILPROVE_UNROLL
  for (int i = 0; i + 1 < N; i += 2) even.add_product(sum[i], sum[i + 1], a[i], factor);
  if (N % 2 == 1) sum[N - 1] = even.add(sum[N - 1], a[N - 1] * factor);
  return sum + odd;
}

// value / B modulo r, by one row of Montgomery's reduction. Below 1.001 r for a value below 2^276.
FILPROVE_HOST_DEVICE Element divided_by_limb(const Unreduced& value) {
  FILPROVE_ASSERT(value[8] >> 20 == 0);
  // The lowest limb of r is 1, so adding -value[0] times r clears the value's.
  return multiply_add(slice<1, 8>(value), slice<1, 8>(widened(ScalarModulus::modulus())),
                      0U - value[0], value[0] != 0 ? 1 : 0);
}

}  // namespace filprove::cuda
