// A factor of several products, prepared so that they share most of Montgomery's reduction.
#pragma once

#include "cuda/arith/field.h"

namespace filprove::cuda {

// For a field without such a shortcut.
template <class F>
class SharedFactor {
 public:
  FILPROVE_HOST_DEVICE explicit SharedFactor(const F& factor) : factor_(factor) {}
  [[nodiscard]] FILPROVE_HOST_DEVICE F times(const F& other) const { return factor_ * other; }

 private:
  F factor_;
};

// With B = 2^32, the product is a b / B^12. Cut b at limbs 8, 5 and 2, and multiply its four pieces
// by a, a / B^3, a / B^6 and a / B^8: the sum is a b / B^8, so four rows of reduction are left. The
// quotients take 104 multiply-adds once, and each product 196 instead of 300.
//
// Factors are below 5p, and the product of loose ones is loose. Only the top piece has four limbs,
// so the other three add less than 4p / B to the usual bound of a b / B^12 + p.
template <>
class SharedFactor<Fp> {
 public:
  FILPROVE_HOST_DEVICE explicit SharedFactor(const Fp& factor) {
    FILPROVE_ASSERT(is_factor(factor));
    quotients_[0] = factor.limbs;
    MontgomerySum<BaseModulus> sum(factor.limbs);
    FILPROVE_UNROLL
    for (int i = 0; i < 8; ++i) {
      sum.reduce_row(i);
      if (i == 2) quotients_[1] = sum.result<3>();
      if (i == 5) quotients_[2] = sum.result<6>();
    }
    quotients_[3] = sum.result<8>();
  }

  [[nodiscard]] FILPROVE_HOST_DEVICE Fp times(const Fp& other) const {
    FILPROVE_ASSERT(is_factor(other));
    MontgomerySum<BaseModulus> sum;
    FILPROVE_UNROLL
    for (int i = 0; i < 4; ++i) {
      sum.add_row(i, quotients_[0], other.limbs[8 + i]);
      if (i < 3) sum.add_row(i, quotients_[1], other.limbs[5 + i]);
      if (i < 3) sum.add_row(i, quotients_[2], other.limbs[2 + i]);
      if (i < 2) sum.add_row(i, quotients_[3], other.limbs[i]);
      sum.reduce_row(i);
    }
    return {sum.result<4>()};
  }

 private:
  static FILPROVE_HOST_DEVICE bool is_factor(const Fp& a) {
    const Fp::Integer twice = BaseModulus::modulus() + BaseModulus::modulus();
    return a.limbs < twice + twice + BaseModulus::modulus();
  }

  std::array<Fp::Integer, 4> quotients_;
};

}  // namespace filprove::cuda
