// The fields of BLS12-381 for kernels. Every value is in Montgomery form and fully reduced, so it
// has the same bytes as in blst, and equal values have equal bytes.
#pragma once

#include "cuda/arith/inverse.h"
#include "cuda/arith/moduli.h"
#include "cuda/arith/montgomery.h"

namespace filprove::cuda {

template <class Modulus>
struct alignas(16) Field {
  static constexpr int kLimbs = Modulus::kLimbs;
  using Integer = Limbs<kLimbs>;
  using Wide = Limbs<2 * kLimbs>;

  static FILPROVE_HOST_DEVICE Field one() { return {Modulus::radix()}; }
  // From an integer below the modulus.
  static FILPROVE_HOST_DEVICE Field of(const Integer& integer) {
    return Field{integer} * Field{Modulus::radix_squared()};
  }
  // From a product of Montgomery forms, or any sum of them below modulus * radix.
  static FILPROVE_HOST_DEVICE Field reduce(const Wide& wide) {
    return below_modulus(montgomery_reduce<Modulus>(wide));
  }
  // From a value that, less `excess`, is below twice the modulus.
  static FILPROVE_HOST_DEVICE Field below_modulus(const Integer& value, uint32_t excess = 0) {
    Integer bound = Modulus::modulus();
    uint64_t carry = excess;
    FILPROVE_UNROLL
    for (int i = 0; i < kLimbs; ++i, carry >>= 32)
      bound[i] = static_cast<uint32_t>(carry += bound[i]);
    Integer result = value;
    if (subtract(result, bound) != 0) result = result + Modulus::modulus();
    FILPROVE_ASSERT(result < Modulus::modulus());
    return {result};
  }

  [[nodiscard]] FILPROVE_HOST_DEVICE Integer integer() const {
    return (*this * Field{{{1}}}).limbs;
  }
  [[nodiscard]] FILPROVE_HOST_DEVICE bool is_zero() const {
    uint32_t any = 0;
    FILPROVE_UNROLL
    for (int i = 0; i < kLimbs; ++i) any |= limbs[i];
    return any == 0;
  }
  [[nodiscard]] FILPROVE_HOST_DEVICE Field square() const { return reduce(full_square(limbs)); }
  [[nodiscard]] FILPROVE_HOST_DEVICE Field inverse() const {
    return {montgomery_inverse<Modulus>(limbs)};
  }

  friend FILPROVE_HOST_DEVICE Field operator+(const Field& a, const Field& b) {
    return below_modulus(a.limbs + b.limbs);
  }
  friend FILPROVE_HOST_DEVICE Field operator-(Field a, const Field& b) {
    if (subtract(a.limbs, b.limbs) != 0) a.limbs = a.limbs + Modulus::modulus();
    return a;
  }
  FILPROVE_HOST_DEVICE Field operator-() const { return Field{} - *this; }
  friend FILPROVE_HOST_DEVICE Field operator*(const Field& a, const Field& b) {
    return below_modulus(montgomery_product<Modulus>(a.limbs, b.limbs),
                         MontgomerySum<Modulus>::kExcess);
  }

  Integer limbs;
};

using Scalar = Field<ScalarModulus>;
using Fp = Field<BaseModulus>;

// a b - c d with one reduction: the sum is below 2 p^2.
FILPROVE_HOST_DEVICE Fp cross(const Fp& a, const Fp& b, const Fp& c, const Fp& d) {
  Fp::Integer minus_c = BaseModulus::modulus();
  subtract(minus_c, c.limbs);
  MontgomerySum<BaseModulus> sum;
  FILPROVE_UNROLL
  for (int i = 0; i < Fp::kLimbs; ++i) {
    sum.add_row(i, a.limbs, b.limbs[i]);
    sum.add_row(i, minus_c, d.limbs[i]);
    sum.reduce_row(i);
  }
  return Fp::below_modulus(sum.result());
}

// A loose value is below 2p. It is good only for products and inverses, until it is tightened.
FILPROVE_HOST_DEVICE bool is_loose(const Fp& a) {
  return a.limbs < BaseModulus::modulus() + BaseModulus::modulus();
}
FILPROVE_HOST_DEVICE Fp loose_product(const Fp& a, const Fp& b) {
  FILPROVE_ASSERT(is_loose(a) && is_loose(b));
  return {montgomery_product<BaseModulus>(a.limbs, b.limbs)};
}
FILPROVE_HOST_DEVICE Fp tightened(const Fp& loose) { return Fp::below_modulus(loose.limbs); }
// Of reduced values.
FILPROVE_HOST_DEVICE Fp loose_sum(const Fp& a, const Fp& b) { return {a.limbs + b.limbs}; }
// True if such a sum is zero and its terms are not, and seldom otherwise.
FILPROVE_HOST_DEVICE bool may_cancel(const Fp& sum) {
  return sum.limbs[0] == BaseModulus::modulus()[0];
}

// A signed value is in two's complement, above -3p and below 2p, and good only for these three.
FILPROVE_HOST_DEVICE Fp signed_difference(Fp a, const Fp& b) {
  subtract(a.limbs, b.limbs);
  return a;
}
// Reduces one that is below p.
FILPROVE_HOST_DEVICE Fp raised(Fp value) {
  FILPROVE_ROLLED
  while (value.limbs[Fp::kLimbs - 1] >> 31 != 0) value.limbs = value.limbs + BaseModulus::modulus();
  return value;
}
// a - b or a + b, for a reduced a and a signed b above -p. The result is below 5p.
FILPROVE_HOST_DEVICE Fp wide_sum(const Fp& a, const Fp& b, bool subtracts) {
  constexpr Fp::Integer kTwice = [] {
    Fp::Integer p = BaseModulus::modulus();
    for (int i = Fp::kLimbs - 1; i >= 0; --i) p[i] = p[i] << 1 | (i > 0 ? p[i - 1] >> 31 : 0);
    return p;
  }();
  Fp sum{a.limbs + kTwice};
  if (subtracts) {
    subtract(sum.limbs, b.limbs);
  } else {
    sum.limbs = sum.limbs + b.limbs;
  }
  return sum;
}

// -y, for the y of a point. Zero, which only the identity has, becomes p.
FILPROVE_HOST_DEVICE Fp reflected(const Fp& y) {
  Fp result{BaseModulus::modulus()};
  subtract(result.limbs, y.limbs);
  return result;
}

// Equal for equal values, and zero for zero.
FILPROVE_HOST_DEVICE uint32_t fingerprint(const Fp& a) { return a.limbs[0]; }

// re + im * i, where i^2 = -1. Its products are calls: inlined, a point addition would outgrow the
// instruction cache.
struct Fp2 {
  static FILPROVE_HOST_DEVICE Fp2 one() { return {Fp::one(), {}}; }

  [[nodiscard]] FILPROVE_HOST_DEVICE bool is_zero() const { return re.is_zero() && im.is_zero(); }
  [[nodiscard]] FILPROVE_HOST_DEVICE Fp2 square() const { return square_of(*this); }
  [[nodiscard]] FILPROVE_HOST_DEVICE Fp2 inverse() const {
    const Fp2 conjugate{re, -im};
    return conjugate * Fp2{(*this * conjugate).re.inverse(), {}};
  }

  friend FILPROVE_HOST_DEVICE Fp2 operator+(const Fp2& a, const Fp2& b) {
    return {a.re + b.re, a.im + b.im};
  }
  friend FILPROVE_HOST_DEVICE Fp2 operator-(const Fp2& a, const Fp2& b) {
    return {a.re - b.re, a.im - b.im};
  }
  FILPROVE_HOST_DEVICE Fp2 operator-() const { return {-re, -im}; }
  friend FILPROVE_HOST_DEVICE Fp2 operator*(const Fp2& a, const Fp2& b) { return product_of(a, b); }

  Fp re;
  Fp im;

 private:
  // Three full products and two reductions. Unreduced sums are below 2p, their product below 4 p^2.
  static FILPROVE_OUT_OF_LINE Fp2 product_of(Fp2 a, Fp2 b) {
    const Fp::Integer a_sum = a.re.limbs + a.im.limbs;
    const Fp::Integer b_sum = b.re.limbs + b.im.limbs;
    Fp::Wide real = full_product(a.re.limbs, b.re.limbs);
    const Fp::Wide both_imaginary = full_product(a.im.limbs, b.im.limbs);
    Fp::Wide imaginary = full_product(a_sum, b_sum);
    subtract(imaginary, real);
    subtract(imaginary, both_imaginary);
    // A negative real part gets p * radix added, which the reduction does not see.
    const uint32_t negative = subtract(real, both_imaginary);
    const Fp::Integer p = BaseModulus::modulus();
    Chain chain;
    FILPROVE_UNROLL
    for (int i = 0; i < Fp::kLimbs; ++i) {
      real[Fp::kLimbs + i] = chain.add(real[Fp::kLimbs + i], p[i] & negative);
    }
    return {Fp::reduce(real), Fp::reduce(imaginary)};
  }

  static FILPROVE_OUT_OF_LINE Fp2 square_of(Fp2 a) {
    const Fp::Integer sum = a.re.limbs + a.im.limbs;
    const Fp::Integer twice = a.re.limbs + a.re.limbs;
    return {Fp::reduce(full_product(sum, (a.re - a.im).limbs)),
            Fp::reduce(full_product(twice, a.im.limbs))};
  }
};

FILPROVE_HOST_DEVICE Fp2 cross(const Fp2& a, const Fp2& b, const Fp2& c, const Fp2& d) {
  return a * b - c * d;
}
FILPROVE_HOST_DEVICE Fp2 loose_product(const Fp2& a, const Fp2& b) { return a * b; }
FILPROVE_HOST_DEVICE Fp2 tightened(const Fp2& loose) { return loose; }
FILPROVE_HOST_DEVICE Fp2 loose_sum(const Fp2& a, const Fp2& b) { return a + b; }
FILPROVE_HOST_DEVICE bool may_cancel(const Fp2& sum) { return fingerprint(sum.re) == 0; }
FILPROVE_HOST_DEVICE Fp2 signed_difference(const Fp2& a, const Fp2& b) { return a - b; }
FILPROVE_HOST_DEVICE Fp2 raised(const Fp2& value) { return value; }
FILPROVE_HOST_DEVICE Fp2 wide_sum(const Fp2& a, const Fp2& b, bool subtracts) {
  return subtracts ? a - b : a + b;
}
FILPROVE_HOST_DEVICE Fp2 reflected(const Fp2& y) { return -y; }
FILPROVE_HOST_DEVICE uint32_t fingerprint(const Fp2& a) { return fingerprint(a.re); }

// The representative of an integer below r that lies nearest to zero, in two's complement. It has
// 255 bits with the sign.
FILPROVE_HOST_DEVICE Scalar::Integer nearest_to_zero(const Scalar::Integer& integer) {
  Scalar::Integer twice = integer + integer;
  const uint32_t is_small = subtract(twice, ScalarModulus::modulus());
  Scalar::Integer negative = integer;
  subtract(negative, ScalarModulus::modulus());
  return is_small != 0 ? integer : negative;
}

}  // namespace filprove::cuda
