// Keys that release 0.1.0 wrote still open and prove.
#include "support/toy_key.h"

namespace filprove::toy {
namespace {

TEST(Release010, ItsDerivedKeyGivesTheProofsOfItsPlainKey) {
  const std::filesystem::path folder = "tests/compatibility/0.1.0";
  Work work;
  const auto plain = std::make_shared<groth16::ProvingKey>(
      groth16::ProvingKey::open(folder / "toy.params", random_circuit(1, 2, 3, 2)));
  const auto derived =
      std::make_shared<groth16::ProvingKey>(with_derived_key(*plain, folder / "toy.derived", work));
  ASSERT_TRUE(derived->is_derived());
  const auto cpu = cpu::open_backend();
  EXPECT_EQ(verified_proofs(*derived, *cpu->load(derived), 2),
            verified_proofs(*plain, *cpu->load(plain), 2));
}

}  // namespace
}  // namespace filprove::toy
