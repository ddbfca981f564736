// Keys that releases wrote still open and prove, and their checkpoints resume.
#include "support/derivation_cases.h"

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

// Those releases knew of no usual values, which PoRep has had since.
TEST(Release020, ItsKeyAndCheckpointKeepTheirVersionWhereThereIsANewerOne) {
  const std::filesystem::path old_key = "tests/compatibility/0.1.0/toy.derived";
  const auto plain = std::make_shared<groth16::ProvingKey>(groth16::ProvingKey::open(
      "tests/compatibility/0.1.0/toy.params", with_usual_values(*random_circuit(1, 2, 3, 2))));
  const Folder folder;
  const auto cpu = cpu::open_backend();
  Work work;
  copy_file("tests/compatibility/0.2.0/toy.derived.partial", folder / "old.derived.partial");
  for (const std::string_view name : {"old.derived", "new.derived"}) {
    derive_key(*plain, folder / name, *cpu, work);
    const auto derived =
        std::make_shared<groth16::ProvingKey>(with_derived_key(*plain, folder / name, work));
    EXPECT_EQ(derived->derived_version, name == "old.derived" ? 1 : 2);
    EXPECT_EQ(verified_proofs(*derived, *cpu->load(derived), 2),
              verified_proofs(*plain, *cpu->load(plain), 2));
  }
  EXPECT_TRUE(read_file(folder / "old.derived") == read_file(old_key));
}

TEST(Release020, ItsCheckpointResumesWithoutRepeatingAPiece) {
  constexpr int kDoneBefore = 20;
  const auto plain =
      groth16::ProvingKey::open("tests/compatibility/0.1.0/toy.params", random_circuit(1, 2, 3, 2));
  const Folder folder;
  const auto cpu = cpu::open_backend();
  const auto programs_for = [&](const std::filesystem::path& path) {
    Work work;
    StoppingRun run(*cpu);
    derive_key(plain, path, std::ref(run), work);
    EXPECT_TRUE(read_file(path) == read_file("tests/compatibility/0.1.0/toy.derived"));
    return run.count();
  };
  copy_file("tests/compatibility/0.2.0/toy.derived.partial", folder / "old.derived.partial");
  EXPECT_EQ(programs_for(folder / "old.derived"),
            programs_for(folder / "new.derived") - kDoneBefore);
}

}  // namespace
}  // namespace filprove::toy
