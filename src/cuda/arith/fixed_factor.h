// Shoup's product of a scalar and a factor known in advance: 86 full limb products, where
// Montgomery's takes 112.
#pragma once

#include "cuda/arith/field.h"

namespace filprove::cuda {

struct alignas(16) FixedFactor {
  static constexpr int kLimbs = Scalar::kLimbs;

  // The Montgomery form is the remainder of the division, so the quotient is it times -1/r.
  static FixedFactor of(const Scalar& factor) {
    const Scalar::Integer minus_inverse{{0xffffffff, 0xfffffffe, 0xfffe5bfd, 0x53ba5bff, 0x0004ec06,
                                         0x181b2c17, 0xd7bf2839, 0x3d443ab0}};
    return {factor.integer(), slice<0, kLimbs>(full_product(factor.limbs, minus_inverse))};
  }

  // For x below 2r, a product below 2r. So the low half of x value - q r is all of it.
  [[nodiscard]] FILPROVE_HOST_DEVICE Scalar::Integer times(const Scalar::Integer& x) const {
    const Scalar::Integer q = upper_product(quotient, x);
    // Modulo the radix, -r = 2^32 - 1 + 2^64 (these limbs from the third on).
    const Scalar::Integer minus_r{{0xffffffff, 0x00000000, 0x0001a401, 0xac425bfd, 0xf65e27fa,
                                   0xccc627f7, 0xd66282b7, 0x8c1258ac}};
    LowerSum sum{};
    FILPROVE_UNROLL
    for (int i = 0; i < kLimbs; ++i) sum[1][i + 1] = q[i];
    add_lower_product(sum, value, 0, x);
    add_lower_product(sum, minus_r, 2, q);
    Scalar::Integer product = slice<0, kLimbs>(sum[0]) + slice<0, kLimbs>(sum[1]);
    subtract(product, q);
    return product;
  }

  Scalar::Integer value;     // not in Montgomery form
  Scalar::Integer quotient;  // value * radix / r, rounded down

 private:
  // By parity, as in Columns. The last limb takes what is thrown away.
  using LowerSum = std::array<Limbs<kLimbs + 1>, 2>;

  // a b / radix, short by less than 2^-27 before it is rounded down.
  static FILPROVE_HOST_DEVICE Scalar::Integer upper_product(const Scalar::Integer& a,
                                                            const Scalar::Integer& b) {
    Columns<kLimbs> columns;
    FILPROVE_UNROLL
    for (int i = 0; i < kLimbs; ++i) {
      const int first = std::max(0, kLimbs - 2 - i);
      columns.add_alternate(a, first, b[i], i);
      columns.add_alternate(a, first + 1, b[i], i);
    }
    constexpr int kGuard = kLimbs - 1;
    return slice<1, kLimbs>(slice<kGuard, kLimbs + 1>(columns.by_parity[0]) +
                            slice<kGuard, kLimbs + 1>(columns.by_parity[1]));
  }

  // Adds a b modulo the radix, without the limbs of `a` before `first`.
  static FILPROVE_HOST_DEVICE void add_lower_product(LowerSum& sum, const Scalar::Integer& a,
                                                     int first, const Scalar::Integer& b) {
    FILPROVE_UNROLL
    for (int row = 0; row < 2 * kLimbs; ++row) {
      const int i = row / 2;
      Chain chain;
      FILPROVE_UNROLL
      for (int j = first + (row % 2); i + j < kLimbs; j += 2) {
        Limbs<kLimbs + 1>& part = sum[(i + j) % 2];
        chain.add_product(part[i + j], part[i + j + 1], a[j], b[i]);
      }
    }
  }
};

// Eight factors of a table, interleaved in pieces of 16 bytes, so that neighbouring lanes read
// neighbouring memory.
struct alignas(128) FixedFactorRun {
  static constexpr uint32_t kLength = 8;

  // In pieces from the table's start. The factor's other three follow at intervals of kLength.
  static FILPROVE_HOST_DEVICE uint32_t first_quad(uint32_t index) {
    return (index / kLength * 4 * kLength) + (index % kLength);
  }

  void set(uint32_t i, const FixedFactor& factor) {
    for (int limb = 0; limb < FixedFactor::kLimbs; ++limb) {
      pieces[limb / 4][i][limb % 4] = factor.value[limb];
      pieces[2 + (limb / 4)][i][limb % 4] = factor.quotient[limb];
    }
  }

  std::array<std::array<Limbs<4>, kLength>, 4> pieces;
};

}  // namespace filprove::cuda
