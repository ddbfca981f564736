// The kernels' field arithmetic, built for the host, against blst.
#include <gtest/gtest.h>

#include <bit>

#include "cuda/arith/fixed_factor.h"
#include "cuda/arith/quarters.h"
#include "cuda/arith/shared_factor.h"
#include "support/toy_circuit.h"

namespace filprove::cuda {
namespace {

// Reduced values whose limbs are often all zeros or all ones, so that carries run far.
template <class F>
F awkward(toy::Random& random) {
  F value{};
  for (uint32_t& limb : value.limbs.limb) {
    const std::array<uint32_t, 4> choices = {0, ~0U, ~0U, static_cast<uint32_t>(random())};
    limb = choices[random() % 4];
  }
  value.limbs.limb.back() &= 0x0fffffff;
  return random() % 2 == 0 ? value : -value;
}

template <class Raw, class F, class... Operands>
testing::AssertionResult same(const F& ours, void (*theirs)(Raw*, const Operands*...),
                              const auto&... operands) {
  Raw expected{};
  [&](const Operands&... raw) { theirs(&expected, &raw...); }(std::bit_cast<Operands>(operands)...);
  using Bytes = std::array<uint8_t, sizeof(F)>;
  if (std::bit_cast<Bytes>(ours) == std::bit_cast<Bytes>(expected))
    return testing::AssertionSuccess();
  return testing::AssertionFailure();
}

constexpr int kTrials = 5000;

TEST(KernelArithmetic, ScalarField) {
  toy::Random random(1);
  for (int trial = 0; trial < kTrials; ++trial) {
    const Scalar a = trial == 0 ? Scalar{} : awkward<Scalar>(random);
    const auto b = awkward<Scalar>(random);
    ASSERT_TRUE(same(a + b, blst_fr_add, a, b));
    ASSERT_TRUE(same(a - b, blst_fr_sub, a, b));
    ASSERT_TRUE(same(a * b, blst_fr_mul, a, b));
    const Scalar::Integer loose = b.limbs + ScalarModulus::modulus();
    ASSERT_TRUE(same(Scalar::below_modulus(FixedFactor::of(b).times(a.limbs)), blst_fr_mul, a, b));
    ASSERT_TRUE(same(Scalar::below_modulus(FixedFactor::of(a).times(loose)), blst_fr_mul, a, b));
    ASSERT_TRUE(same(Scalar{a.integer()}, blst_fr_from, a));
  }
}

// Quarters anywhere in their range, and often at its ends.
TEST(KernelArithmetic, QuartersJoinToTheirValue) {
  toy::Random random(4);
  const Fr word_base(uint64_t{1} << 32);
  const auto reduced = [](const Scalar::Integer& integer) {
    return std::bit_cast<Fr::Limbs>(Scalar::below_modulus(integer));
  };
  for (int trial = 0; trial < kTrials; ++trial) {
    std::array<Quarter, 4> quarters;
    Fr value;
    for (int t = 4; t-- > 0;) {
      const std::array<uint32_t, 4> tops = {0, (1U << 24) - 1, 1U << 23,
                                            static_cast<uint32_t>(random() % (1U << 24))};
      const uint32_t top = tops[random() % 4];
      const auto low = awkward<Scalar>(random).limbs;
      quarters[t] = {{low[2], low[3], top - (1U << 23)}};
      value =
          (((value + Fr(top) - Fr(1U << 23)) * word_base + Fr(low[3])) * word_base) + Fr(low[2]);
    }
    const Scalar::Integer joined = join(quarters);
    ASSERT_EQ(reduced(joined), value.to_limbs());
    const uint32_t factor = (1U << 27) - 1 - (trial % 2 == 0 ? 0 : random() % (1U << 27));
    ASSERT_EQ(reduced(times_small(joined, factor)), (value * Fr(factor)).to_limbs());
  }
}

TEST(KernelArithmetic, BaseField) {
  toy::Random random(2);
  for (int trial = 0; trial < kTrials; ++trial) {
    const Fp a = trial == 0 ? Fp{} : awkward<Fp>(random);
    const auto b = awkward<Fp>(random);
    ASSERT_TRUE(same(a + b, blst_fp_add, a, b));
    ASSERT_TRUE(same(a - b, blst_fp_sub, a, b));
    ASSERT_TRUE(same(a * b, blst_fp_mul, a, b));
    ASSERT_TRUE(same(a.square(), blst_fp_sqr, a));
    ASSERT_TRUE(same(a.inverse(), blst_fp_inverse, a));
    ASSERT_TRUE(same((a * b).inverse(), blst_fp_inverse, a * b));
    ASSERT_TRUE(same(cross(a, b, b, b), blst_fp_mul, a - b, b));
    const Fp loose{b.limbs + BaseModulus::modulus()};
    ASSERT_TRUE(same(tightened(loose_product(loose, loose)), blst_fp_sqr, b));
    const SharedFactor<Fp> shared(loose);
    ASSERT_TRUE(same(tightened(shared.times(loose)), blst_fp_sqr, b));
    ASSERT_TRUE(same(tightened(shared.times(loose_sum(a, b))), blst_fp_mul, a + b, b));
    ASSERT_TRUE(
        same(raised(signed_difference(signed_difference(a, b), loose)), blst_fp_sub, a, b + b));
    for (const Fp& rest : {signed_difference(loose, a), signed_difference(b, a)}) {
      const SharedFactor<Fp> one(Fp::one());
      ASSERT_TRUE(same(tightened(one.times(wide_sum(a, rest, true))), blst_fp_sub, a + a, b));
      ASSERT_TRUE(same(tightened(one.times(wide_sum(b, rest, false))), blst_fp_sub, b + b, a));
    }
    ASSERT_TRUE(same(tightened(SharedFactor<Fp>(a).times(loose)), blst_fp_mul, a, b));
    ASSERT_TRUE(same(loose.square(), blst_fp_sqr, b));
    ASSERT_TRUE(same(loose.inverse(), blst_fp_inverse, b));
  }
}

TEST(KernelArithmetic, QuadraticExtension) {
  toy::Random random(3);
  for (int trial = 0; trial < kTrials; ++trial) {
    const Fp2 a{awkward<Fp>(random), awkward<Fp>(random)};
    const Fp2 b{awkward<Fp>(random), awkward<Fp>(random)};
    ASSERT_TRUE(same(a * b, blst_fp2_mul, a, b));
    ASSERT_TRUE(same(a.square(), blst_fp2_sqr, a));
    ASSERT_TRUE(same(a.inverse(), blst_fp2_inverse, a));
  }
}

}  // namespace
}  // namespace filprove::cuda
