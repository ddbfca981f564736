// The device's transforms against the CPU's, and at the largest size against closed forms.
#include "math/ntt.h"
#include "base/bytes.h"

#include <bit>
#include <map>

#include "cuda/key/domain_tables.h"
#include "cuda/on_device.h"
#include "cuda/tune/problems.h"
#include "math/digits.h"
#include "support/toy_circuit.h"

namespace filprove::cuda {
namespace {

class DeviceNtt : public OnDevice {
 protected:
  DeviceNtt() : OnDevice(7 * kGiB) {}

  void prepare(unsigned log_size, uint64_t bytes = 128 << 20) {
    arena = device->scratch(bytes, bytes);
    domain = place_domain(log_size, &*step, arena);
  }
  Stream& stream() { return step->stream(); }

  Arena arena;
  NttDomain domain;
};

class DeviceNttOfSize : public DeviceNtt, public testing::WithParamInterface<unsigned> {
 protected:
  void SetUp() override {
    DeviceNtt::SetUp();
    if (has_card()) prepare(log_size);
  }

  std::vector<Fr> random_values() {
    std::vector<Fr> values(size);
    for (Fr& value : values) value = toy::random_fr(random);
    return values;
  }
  // The values of the polynomial whose k-th coefficient is factor(k) times that of `values`.
  template <class Factor>
  [[nodiscard]] std::vector<Fr> rescaled(std::vector<Fr> values, const Factor& factor) const {
    Ntt(root.inverse(), log_size).to_reversed<Fr>(values);
    const Fr scale = Fr(size).inverse();
    for (uint32_t k = 0; k < size; ++k) values[reverse_bits(k, log_size)] *= scale * factor(k);
    Ntt(root, log_size).from_reversed<Fr>(values);
    return values;
  }

  const unsigned log_size = GetParam();
  const uint32_t size = 1U << log_size;
  const Fr root = Fr::root_of_unity(log_size);
  const Fr shift = Fr::root_of_unity(log_size + 1);
  toy::Random random{log_size};
};

TEST_P(DeviceNttOfSize, EqualsTheCpus) {
  std::vector<Fr> values = random_values();
  Fr* const held = step->upload(arena, values);
  const Ntt ntt(root, log_size);
  enqueue_to_reversed(stream(), domain.forward, held);
  ntt.to_reversed<Fr>(values);
  ASSERT_TRUE(download(held, size) == values);
  enqueue_from_reversed(stream(), domain.forward, held);
  ntt.from_reversed<Fr>(values);
  ASSERT_TRUE(download(held, size) == values);
}

TEST_P(DeviceNttOfSize, MultipliesOnTheCosetAndComesBack) {
  const std::vector<Fr> values = random_values();
  const std::vector<Fr> times = random_values();
  Fr* const held = step->upload(arena, values);
  Fr* const other = step->upload(arena, times);
  enqueue_onto_coset(stream(), domain, held, other);
  Fr power = Fr::one();
  auto expected = rescaled(values, [&](uint32_t) { return std::exchange(power, power * shift); });
  for (uint32_t i = 0; i < size; ++i) expected[i] *= times[i];
  ASSERT_TRUE(download(held, size) == expected);

  enqueue_to_reversed(stream(), domain.inverse, held, {.coset = true, .subtract_from = other});
  Ntt(root.inverse(), log_size).to_reversed<Fr>(expected);
  const Fr back = shift.inverse();
  power = Fr::one();
  for (uint32_t k = 0; k < size; ++k, power *= back) {
    const uint32_t i = reverse_bits(k, log_size);
    expected[i] = times[i] - (expected[i] * power);
  }
  ASSERT_TRUE(download(other, size) == expected);
}

TEST_P(DeviceNttOfSize, Differentiates) {
  const std::vector<Fr> values = random_values();
  Fr* const held = step->upload(arena, values);
  enqueue_derivative(stream(), domain, held);
  std::vector<Fr> expected = rescaled(values, [](uint32_t k) { return Fr(k); });
  for (Fr& value : expected) value = std::bit_cast<Fr>(value.to_limbs());
  ASSERT_TRUE(download(held, size) == expected);
}

TEST_P(DeviceNttOfSize, DifferentiatesValuesThatComeAsCodes) {
  const std::vector<Fr> in_vector = random_values();
  std::vector<Fr> values = in_vector;
  std::vector<int8_t> codes(size);
  for (uint32_t i = 0; i < size; ++i) {
    codes[i] = i % 3 == 0 ? kInVector : static_cast<int8_t>(random());
    if (codes[i] != kInVector) values[i] = Fr(codes[i] + 128) - Fr(128);
  }
  Fr* const held = step->upload(arena, in_vector);
  enqueue_derivative(stream(), domain, held, step->upload(arena, codes));
  std::vector<Fr> expected = rescaled(values, [](uint32_t k) { return Fr(k); });
  for (Fr& value : expected) value = std::bit_cast<Fr>(value.to_limbs());
  ASSERT_TRUE(download(held, size) == expected);
}

TEST_F(DeviceNtt, InnerPassesInSlicesGiveTheSameValues) {
  constexpr uint64_t kBytes = 128 << 20;
  device->tune({.ntt_blocks = 1, .ntt_slice = 0});
  NttProblem problem(*step, 19, device->scratch(kBytes, kBytes));
  EXPECT_TRUE(problem.is_right());
  problem.run();
  EXPECT_TRUE(problem.is_right());
}

// One, two and three passes, with short digits of every length.
INSTANTIATE_TEST_SUITE_P(, DeviceNttOfSize, testing::Values(1, 3, 5, 8, 9, 10, 11, 13, 15, 16, 19),
                         testing::PrintToStringParamName());

// Equal values add up without ever cancelling, so they come nearest to the quarters' bound.
TEST_F(DeviceNtt, TakesEqualValues) {
  constexpr unsigned kBits = 12;
  prepare(kBits);
  for (const Fr& value : {Fr(), -Fr::one(), -std::bit_cast<Fr>(Fr::Limbs{1})}) {
    const std::vector<Fr> values(1U << kBits, value);
    Fr* const held = step->upload(arena, values);
    enqueue_onto_coset(stream(), domain, held);
    EXPECT_TRUE(download(held, values.size()) == values);
  }
}

TEST_F(DeviceNtt, RefusesADomainPastItsLimit) {
  Arena counter;
  place_domain(NttRoot::kMaxBits, nullptr, counter);
  EXPECT_LE(counter.used(), 38U << 20);
  EXPECT_THROW(place_domain(NttRoot::kMaxBits + 1, nullptr, counter), Error);
}

// A vector of 2^32 bytes that starts after the tables, holding a few values at far-flung places.
TEST_F(DeviceNtt, IsRightAtTheLargestSize) {
  if (survey().cards[0].name == "emulated") GTEST_SKIP() << "too slow without a GPU";
  constexpr unsigned kBits = NttRoot::kMaxBits;
  constexpr uint32_t kSize = 1U << kBits;
  prepare(kBits, (4 * kGiB) + (64 << 20));
  Fr* const held = arena.take<Fr>(kSize);
  toy::Random random(1);
  std::map<uint32_t, Fr> terms{{0, Fr(3)}, {kSize - 1, Fr(5)}};
  while (terms.size() < 40) terms[random() % kSize] = toy::random_fr(random);
  stream().clear(held, sizeof(Fr) * kSize);
  for (const auto& [k, value] : terms)
    step->upload(held + reverse_bits(k, kBits), &value, sizeof(Fr));

  const Fr root = Fr::root_of_unity(kBits);
  const auto expect_values = [&](const Fr& shift, bool derivative) {
    for (int trial = 0; trial < 200; ++trial) {
      const uint32_t i = trial == 0 ? kSize - 1 : random() % kSize;
      const Fr point = shift * root.pow(i);
      Fr sum;
      for (const auto& [k, value] : terms) sum += value * point.pow(k) * Fr(derivative ? k : 1);
      ASSERT_TRUE(download(held + i, 1)[0] ==
                  (derivative ? std::bit_cast<Fr>(sum.to_limbs()) : sum))
          << i;
    }
  };
  enqueue_from_reversed(stream(), domain.forward, held);
  expect_values(Fr::one(), false);
  enqueue_onto_coset(stream(), domain, held);
  expect_values(Fr::root_of_unity(kBits + 1), false);
  enqueue_derivative(stream(), domain, held);
  expect_values(Fr::root_of_unity(kBits + 1), true);
}

}  // namespace
}  // namespace filprove::cuda
