// A scalar spread over four lanes, in a form that tensor cores multiply and that sums need not
// reduce: its value is the sum of quarter[t] * 2^(64 t) modulo r, and a quarter is a signed integer
// of 96 bits. Quarters must stay below 2^87 in magnitude.
#pragma once

#include "cuda/arith/field.h"

namespace filprove::cuda {

using Quarter = Limbs<3>;  // in two's complement

FILPROVE_HOST_DEVICE bool in_range(const Quarter& quarter) {
  return quarter[2] + (1U << 23) < (1U << 24);
}

// (a, b) = (a + b, a - b)
FILPROVE_HOST_DEVICE void add_and_subtract(Quarter& a, Quarter& b) {
  const Quarter sum = a + b;
  Chain chain;
  FILPROVE_UNROLL
  for (int i = 0; i < 3; ++i) b[i] = chain.subtract(a[i], b[i]);
  a = sum;
}

// The sum of column[i] * 2^(8 i). For sums of 48 products of bytes it is below 2^77.6, which leaves
// room to add 2^9 of them.
FILPROVE_HOST_DEVICE Quarter quarter_of_columns(const std::array<uint32_t, 8>& column) {
  std::array<uint32_t, 4> pair;
  FILPROVE_UNROLL
  for (int i = 0; i < 4; ++i) pair[i] = column[2 * i] + (column[(2 * i) + 1] << 8);
  const uint64_t odd = (uint64_t{pair[3]} << 32) | pair[1];
  return Quarter{{pair[0], pair[2], 0}} +
         Quarter{{pair[1] << 16, static_cast<uint32_t>(odd >> 16), pair[3] >> 16}};
}

// Barrett's reduction of an integer below 2^282, to one below 1.1 r.
FILPROVE_HOST_DEVICE Scalar::Integer narrow(const Limbs<9>& wide) {
  FILPROVE_ASSERT(wide[8] >> 26 == 0);
  constexpr uint64_t kReciprocal = 0x8d54253b;  // 2^286 / r
  const auto quotient = static_cast<uint32_t>((wide[8] << 6 | wide[7] >> 26) * kReciprocal >> 36);
  const Scalar::Integer minus_r{{0xffffffff, 0x00000000, 0x0001a401, 0xac425bfd, 0xf65e27fa,
                                 0xccc627f7, 0xd66282b7, 0x8c1258ac}};
  Scalar::Integer even = slice<0, 8>(wide);
  Chain chain;
  FILPROVE_UNROLL
  for (int i = 0; i < 8; i += 2) chain.add_product(even[i], even[i + 1], minus_r[i], quotient);
  const uint64_t third = uint64_t{minus_r[3]} * quotient;
  const uint64_t fifth = uint64_t{minus_r[5]} * quotient;
  const Limbs<5> odd{{static_cast<uint32_t>(third), static_cast<uint32_t>(third >> 32),
                      static_cast<uint32_t>(fifth), static_cast<uint32_t>(fifth >> 32),
                      minus_r[7] * quotient}};
  Chain sum;
  FILPROVE_UNROLL
  for (int i = 0; i < 5; ++i) even[3 + i] = sum.add(even[3 + i], odd[i]);
  return even;
}

// The value of four quarters, below 1.1 r.
FILPROVE_HOST_DEVICE Scalar::Integer join(std::array<Quarter, 4> quarters) {
  // A multiple of r whose quarters are all just above 2^87.
  const Scalar::Integer bias{{0x011aa84b, 0xfee557b5, 0x424a4bb4, 0xa77f0311, 0xfd8c076a,
                              0xf0922cf4, 0x8c63837c, 0x3e0a7028}};
  FILPROVE_UNROLL
  for (int t = 0; t < 4; ++t) {
    FILPROVE_ASSERT(in_range(quarters[t]));
    quarters[t] = quarters[t] + Quarter{{bias[2 * t], bias[(2 * t) + 1], 1U << 23}};
  }
  Limbs<9> wide{{quarters[0][0], quarters[0][1]}};
  Chain chain;
  FILPROVE_UNROLL
  for (int t = 1; t < 4; ++t) {
    wide[2 * t] = chain.add(quarters[t][0], quarters[t - 1][2]);
    wide[(2 * t) + 1] = chain.add(quarters[t][1], 0);
  }
  wide[8] = chain.add(quarters[3][2], 0);
  return narrow(wide);
}

// An integer below 1.1 r times one below 2^27, again below 1.1 r.
FILPROVE_HOST_DEVICE Scalar::Integer times_small(const Scalar::Integer& value, uint32_t factor) {
  Columns<8> columns;
  columns.add_alternate(value, 0, factor, 0);
  columns.add_alternate(value, 1, factor, 0);
  return narrow(slice<0, 9>(columns.by_parity[0]) + slice<0, 9>(columns.by_parity[1]));
}

}  // namespace filprove::cuda
