// The derived key of a circuit with padded sections, against the plain key.
#include "groth16/suffix_sums.h"

#include "groth16/derivation/derive.h"
#include "groth16/derived_file.h"
#include "support/derivation_cases.h"
#include "support/padded_circuit.h"
#include "support/toy_key.h"

namespace filprove::groth16 {
namespace {

// A set of sums starts at every third section, and the last has only one.
constexpr uint32_t kSections = 70;

class SuffixSums : public testing::Test {
 protected:
  std::string proof(const ProvingKey& with, uint32_t distinct) {
    const std::array witness = {toy::padded_witness(*key.circuit, distinct)};
    const std::array blinding = {Blinding{Fr(3), Fr(5)}};
    const auto loaded = cpu->load(std::make_shared<ProvingKey>(with));
    const Proof made = prove(with, *loaded, witness, work, blinding)[0];
    EXPECT_TRUE(verify(with.vk, made, std::span(witness[0].inputs).subspan(1))) << distinct;
    return made.encode();
  }

  Work work;
  std::unique_ptr<Backend> cpu = cpu::open_backend();
  toy::Key key{toy::padded_circuit(kSections), *cpu};
};

TEST_F(SuffixSums, GiveThePlainKeysProofHoweverManySectionsDiffer) {
  ASSERT_TRUE(key.derived->has_suffix_sums());
  for (const uint32_t distinct : {1U, 3U, 4U, 5U, 40U, 68U, 69U, kSections}) {
    EXPECT_EQ(proof(*key.derived, distinct), proof(*key.plain, distinct)) << distinct;
  }
}

TEST_F(SuffixSums, SpareAShortWitnessTheRestOfTheKey) {
  const std::string expected = proof(*key.plain, 5);
  toy::flip_bit(key.paths.params, key.plain->queries[kL].offset +
                                      (G1Affine::kBytes * key.circuit->padded.start(6)) + 50);
  const ProvingKey damaged = ProvingKey::open(key.paths.params, key.circuit);
  const ProvingKey derived = open_derived_key(damaged, key.paths.derived);
  EXPECT_EQ(proof(derived, 5), expected);
  EXPECT_THAT([&] { proof(derived, 8); }, toy::FailsWith(Fault::kKey, "not on the curve"));
}

TEST_F(SuffixSums, DamageNamesTheDerivedFile) {
  toy::flip_bit(key.paths.derived, kDerivedHeaderBytes + 50);
  EXPECT_THAT([&] { proof(open_derived_key(*key.plain, key.paths.derived), 1); },
              toy::FailsWith(Fault::kKey, "key.derived is corrupt"));
  EXPECT_THAT([&] { with_derived_key(*key.plain, key.paths.derived, work); },
              toy::FailsWith(Fault::kKey, "its checksum does not match"));
}

TEST_F(SuffixSums, AreWhatDerivingMakesAndAnEarlierKindStillOpens) {
  derive_key(*key.plain, key.folder / "again", *cpu, work);
  EXPECT_TRUE(read_file(key.folder / "again") == read_file(key.paths.derived));

  auto unpadded = std::make_shared<r1cs::Circuit>(*key.circuit);
  unpadded->padded = {};
  const toy::Key earlier(unpadded, *cpu);
  const ProvingKey opened = with_derived_key(*key.plain, earlier.paths.derived, work);
  EXPECT_EQ(opened.derived_version, 1U);
  EXPECT_EQ(proof(opened, 2), proof(*key.plain, 2));
}

}  // namespace
}  // namespace filprove::groth16
