#include <gmock/gmock.h>

#include "support/toy_key.h"

namespace filprove::groth16 {
namespace {

using toy::FailsWith;

class Groth16 : public testing::Test {
 protected:
  void change_byte(const std::filesystem::path& path, size_t offset) {
    std::string bytes = read_file(path);
    bytes.at(offset) ^= 1;
    write_file(path, bytes);
  }
  [[nodiscard]] auto open() const {
    return [this] { (void)ProvingKey::open(key.paths.params, key.circuit); };
  }
  auto open_derived() {
    return [this] { (void)with_derived_key(*key.plain, key.paths.derived, work); };
  }

  Work work;
  std::unique_ptr<Backend> backend = cpu::open_backend();
  toy::Key key{toy::random_circuit(1, 5, 6, 4), *backend};
};

TEST_F(Groth16, AProofHoldsOnlyForItsInputsAndAValidWitness) {
  std::array witness = {toy::random_witness(*key.circuit, 1)};
  std::vector<Fr> inputs(witness[0].inputs.begin() + 1, witness[0].inputs.end());
  const auto loaded = backend->load(key.plain);
  const Proof proof = Proof::decode(prove(*key.plain, *loaded, witness, work)[0].encode());
  const VerifyingKey vk = VerifyingKey::read(key.paths.vk);
  EXPECT_TRUE(verify(vk, proof, inputs));
  EXPECT_NE(prove(*key.plain, *loaded, witness, work)[0].encode(), proof.encode());

  witness[0].fields[3] += Fr::one();
  EXPECT_FALSE(verify(vk, prove(*key.plain, *loaded, witness, work)[0], inputs));
  inputs[1] += Fr::one();
  EXPECT_FALSE(verify(vk, proof, inputs));
  inputs.pop_back();
  EXPECT_THAT([&] { verify(vk, proof, inputs); }, FailsWith(Fault::kKey, "another circuit"));
}

TEST_F(Groth16, MalformedProofsAreRefused) {
  EXPECT_THAT([] { Proof::decode("short"); }, FailsWith(Fault::kInput, "192 bytes, not 5"));
  EXPECT_THAT([] { Proof::decode(std::string(192, 'x')); }, FailsWith(Fault::kInput, "point A"));
}

TEST_F(Groth16, ResidencyTuningAndTheDerivedKeyLeaveProofsUnchanged) {
  const size_t count = Order::kMaxScalars + 1;
  const auto loaded = backend->load(key.plain);
  const std::string streamed = toy::verified_proofs(*key.plain, *loaded, count);
  EXPECT_EQ(loaded->footprint().host_bytes, 0U);

  backend->tune({.window_h = 3, .window_g1 = 7, .chunk_points = 9, .threads = 1});
  loaded->warm(key.plain->bytes() / 2, work);
  EXPECT_THAT(loaded->footprint().host_bytes,
              testing::AllOf(testing::Gt(0U), testing::Le(key.plain->bytes() / 2)));
  EXPECT_TRUE(streamed.starts_with(toy::verified_proofs(*key.plain, *loaded, 2)));
  loaded->warm(UINT64_MAX, work);
  EXPECT_EQ(loaded->footprint().host_bytes, key.plain->bytes());
  EXPECT_TRUE(streamed.starts_with(toy::verified_proofs(*key.plain, *loaded, 2)));
  EXPECT_TRUE(
      streamed.starts_with(toy::verified_proofs(*key.derived, *backend->load(key.derived), 2)));
}

TEST_F(Groth16, DamagedOrForeignDerivedKeysAreRefused) {
  change_byte(key.paths.derived, 5000);
  EXPECT_THAT(open_derived(), FailsWith(Fault::kKey, "checksum"));
  std::filesystem::resize_file(key.paths.derived, 4000);
  EXPECT_THAT(open_derived(), FailsWith(Fault::kKey, "4000 bytes instead of"));
  change_byte(key.paths.derived, 25);
  EXPECT_THAT(open_derived(), FailsWith(Fault::kKey, "another key"));
  change_byte(key.paths.derived, 18);
  EXPECT_THAT(open_derived(), FailsWith(Fault::kKey, "version 257"));
}

TEST_F(Groth16, BadKeyFilesNameTheCause) {
  const auto other = toy::random_circuit(1, 9, 6, 4);
  EXPECT_THAT([&] { (void)ProvingKey::open(key.paths.params, other); },
              FailsWith(Fault::kKey, "does not match the circuit"));

  write_file(key.paths.params, read_file(key.paths.params) + "trailing bytes");
  EXPECT_NO_THROW(open()());

  const uint64_t point = key.plain->queries[kL].offset + 96;
  change_byte(key.paths.params, point + 20);
  const auto corrupt =
      std::make_shared<ProvingKey>(ProvingKey::open(key.paths.params, key.circuit));
  EXPECT_THAT([&] { backend->load(corrupt)->warm(UINT64_MAX, work); },
              FailsWith(Fault::kKey, concat("byte ", point, " is not on the curve")));

  for (const uint64_t size : {key_file_bytes(*key.circuit) - 1, 2000UL, 900UL, 0UL}) {
    std::filesystem::resize_file(key.paths.params, size);
    EXPECT_THAT(open(), FailsWith(Fault::kKey, "too short"));
  }
  std::filesystem::remove(key.paths.params);
  EXPECT_THAT(open(), FailsWith(Fault::kKey, "No such file"));
}

TEST_F(Groth16, GenerationNeverOverwrites) {
  EXPECT_THAT([&] { generate_key(*key.circuit, Trapdoor::random(), key.paths, *backend, work); },
              FailsWith(Fault::kUsage, "will not be overwritten"));
}

// The first 16 bytes of the example in RFC 7693, appendix A.
TEST(KeyDigest, IsTheStartOfBlake2b512) {
  EXPECT_EQ(key_digest(std::array<uint8_t, 3>{'a', 'b', 'c'}), "ba80a53f981c4d0d6a2797b69f12f6e9");
}

TEST(Tuning, ParsesAssignments) {
  Tuning tuning;
  tuning.set("window_h=20");
  EXPECT_EQ(tuning.window_h, 20);
  tuning.set("window_h=auto");
  EXPECT_EQ(tuning, Tuning());
  EXPECT_THAT([&] { tuning.set("window_h=99"); }, FailsWith(Fault::kUsage, "from 2 to 24"));
  EXPECT_THAT([&] { tuning.set("windows"); }, FailsWith(Fault::kUsage, "window_g2"));
}

}  // namespace
}  // namespace filprove::groth16
