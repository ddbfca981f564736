#include <gtest/gtest.h>

#include <bit>
#include <random>

#include "math/linear_form.h"
#include "math/modulus.h"
#include "math/poseidon.h"
#include "math/sha256.h"

namespace filprove {
namespace {

// From neptune's own tests, for the preimage 0, 1, 2 and so on.
TEST(Poseidon, GivesNeptunesDigests) {
  const auto digest = [](unsigned arity) {
    FrVector preimage;
    for (uint64_t i = 0; i < arity; ++i) preimage.emplace_back(i);
    return Poseidon::of_arity(arity).hash(preimage).to_hex();
  };
  EXPECT_EQ(digest(2), "0x396508d75e76a56b739e0fd902efe161a6fba9339d05a69d2e203c369a02e7ff");
  EXPECT_EQ(digest(8), "0x2394611da3a5de5512010042116770774b682e9d9cc4aed92a9934f56d38a5e6");
  EXPECT_EQ(digest(11), "0x0c0fc1b2e5227f286ca537e232ebe87a09f3dcd8ccb08fc1cee3bbc32b693163");
}

TEST(Sha256, WritesIntegersInBothOrders) {
  const std::string abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
  EXPECT_EQ(Sha256().add("a").add_big_endian(uint16_t{0x6263}).finish_as_hex(), abc);
  EXPECT_EQ(Sha256().add_little_endian(uint16_t{0x6261}).add("c").finish_as_hex(), abc);
  EXPECT_EQ(Sha256().add("abc").finish_as_element().to_hex(),
            "0x2d1500f261ff10b49c7a1796a36103b02322ae5dde404141eacf018fbf1678ba");
}

TEST(LinearForm, EqualsSeparateProducts) {
  // The element whose stored form is r - 1 makes the largest products.
  const auto largest =
      std::bit_cast<Fr>(Fr::Limbs{kModulus[0] - 1, kModulus[1], kModulus[2], kModulus[3]});
  const Fr largest_weight = largest * Fr::from_limbs({0, 1, 0, 0}).inverse();
  const FrVector edges = {Fr(), Fr::one(), -Fr::one(), largest, largest_weight};
  std::mt19937_64 random(1);
  const auto element = [&] {
    return random() % 2 == 0 ? edges[random() % edges.size()]
                             : Fr::from_limbs({random(), random(), random(), random() >> 2});
  };
  for (size_t trial = 0; trial < 3000; ++trial) {
    FrVector weights(trial % 30, largest_weight);
    FrVector values(weights.size(), largest);
    Fr expected;
    for (size_t i = 0; i < weights.size(); ++i) {
      if (trial >= 30) std::tie(weights[i], values[i]) = std::pair{element(), element()};
      expected += weights[i] * values[i];
    }
    ASSERT_EQ(LinearForm(weights)(values.data()), expected) << trial;
  }
}

// Before its last subtraction, this sum is r itself.
TEST(LinearForm, ReducesASumThatCancels) {
  EXPECT_EQ(LinearForm(FrVector{Fr(3), Fr(3)})(FrVector{Fr(5), -Fr(5)}.data()), Fr());
}

}  // namespace
}  // namespace filprove
