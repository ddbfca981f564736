#include <gtest/gtest.h>

#include "cpu/msm.h"
#include "math/digits.h"
#include "math/ntt.h"
#include "support/msm_cases.h"

namespace filprove::cpu {
namespace {

template <class Group>
void expect_msm(size_t size, int window_bits) {
  const toy::MsmCase<Group> problem(size, size);
  std::vector<Fr::Limbs> scalars(size);
  std::ranges::transform(problem.scalars, scalars.begin(), &Fr::to_limbs);
  Work work;
  EXPECT_TRUE(msm<Group>(problem.bases, scalars, window_bits, work) == problem.sum) << size;
  EXPECT_TRUE(weighted_sum<Group>(problem.bases, problem.scalars) == problem.sum) << size;
}

TEST(CpuMsm, EqualsTheSumInTheExponent) {
  for (const size_t size : {0, 1, 2, 33, 3000}) {
    expect_msm<Group1>(size, -1);
    expect_msm<Group2>(size / 3, -1);
  }
  for (int window_bits = 2; window_bits <= 12; ++window_bits) expect_msm<Group1>(70, window_bits);
}

TEST(CpuNtt, EvaluatesThePolynomialInBothOrders) {
  toy::Random random(1);
  for (const unsigned log_n : {1, 2, 5, 14}) {
    const Fr root = Fr::root_of_unity(log_n);
    ASSERT_EQ(root.pow(1 << (log_n - 1)), -Fr::one());
    std::vector<Fr> input(1 << log_n);
    std::vector<Fr> reversed(input.size());
    for (uint32_t i = 0; i < input.size(); ++i) {
      reversed[reverse_bits(i, log_n)] = input[i] = toy::random_fr(random);
    }
    std::vector<Fr> output = input;
    const Ntt ntt(root, log_n);
    ntt.to_reversed<Fr>(output);
    ntt.from_reversed<Fr>(reversed);
    for (int trial = 0; trial < 16; ++trial) {
      const uint32_t k = random() % input.size();
      const Fr point = root.pow(k);
      Fr value;
      for (size_t i = input.size(); i-- > 0;) value = value * point + input[i];
      EXPECT_EQ(output[reverse_bits(k, log_n)], value);
      EXPECT_EQ(reversed[k], value);
    }
  }
}

}  // namespace
}  // namespace filprove::cpu
