// Circuits, public inputs and witnesses against what the reference computed.
#include <fstream>
#include <iterator>

#include "filecoin/porep/seal.h"
#include "filecoin/spelling.h"
#include "groth16/row_offsets.h"
#include "math/sha256.h"
#include "r1cs/digest.h"
#include "samples.h"
#include "witness_bytes.h"

namespace filprove::filecoin {
namespace {

// The lines after the header, split at tabs.
std::vector<std::vector<std::string>> expected_table(const std::string& name) {
  std::ifstream file("interop/expected/" + name);
  std::vector<std::vector<std::string>> table;
  std::string line;
  for (std::getline(file, line); std::getline(file, line);) {
    std::istringstream cells(line);
    table.emplace_back(std::istream_iterator<std::string>(cells),
                       std::istream_iterator<std::string>());
  }
  return table;
}

TEST(Circuits, HaveTheReferencesCountsAndTheSmallOnesItsDigest) {
  constexpr uint32_t kMaxRowsDigested = 3'000'000;
  const auto table = expected_table("circuits.tsv");
  ASSERT_EQ(table.size(), all_circuits().size());
  for (const auto& line : table) {
    const auto circuit = compiled_circuit(CircuitId::parse(line[0]));
    std::vector<std::string> ours = {line[0]};
    for (const uint32_t count : {circuit->rows, circuit->inputs, circuit->aux,
                                 circuit->in_a.count(), circuit->in_b.count()}) {
      ours.push_back(std::to_string(count));
    }
    EXPECT_EQ(ours, std::vector(line.begin(), line.end() - 1));
    EXPECT_THAT(circuit->inputs_in_b, testing::ElementsAre(0));
    for (const auto& shape : circuit->templates) EXPECT_GT(shape->rows(), 0) << line[0];
    if (circuit->rows > kMaxRowsDigested) continue;
    Work work;
    EXPECT_EQ(r1cs::circuit_digest(*circuit, work), line.back()) << line[0];
  }
}

// Suffix sums rely on every slot having its points at the same places.
TEST(Circuits, OnlyAWindowPostIsPaddedAndItsSlotsAreAlike) {
  for (const CircuitId id : all_circuits()) {
    const auto circuit = compiled_circuit(id);
    const r1cs::PaddedSections& slots = circuit->padded;
    ASSERT_EQ(slots.count > 0, id.kind == Kind::kWindowPost) << id.name();
    if (slots.count == 0) continue;
    EXPECT_EQ(slots.start(slots.count), circuit->aux);
    for (const r1cs::Bitmap* members : {&circuit->in_a, &circuit->in_b}) {
      for (uint32_t i = 0; i < slots.aux_each; ++i) {
        ASSERT_EQ(members->test(slots.start(0) + i),
                  members->test(slots.start(slots.count - 1) + i));
      }
    }
  }
  EXPECT_EQ(compiled_circuit(CircuitId::parse("wpost-32g"))->padded.count, 2349U);
}

// The GPU holds only a range of a PoSt witness at a time.
TEST(Circuits, PostInstancesBorrowOnlyFromTheirOwnSector) {
  const auto circuit = compiled_circuit(CircuitId::parse("wpost-32g"));
  const uint32_t aux_per_sector = circuit->aux / 2349;
  for (const r1cs::Instance& instance : circuit->instances) {
    for (uint32_t local = 0; local < circuit->shape_of(instance).borrowed; ++local) {
      const r1cs::Variable wire = circuit->variable(instance, local);
      if (wire >= r1cs::kInputFlag) continue;
      // An instance that allocates nothing may be the last of its sector.
      const uint32_t own =
          instance.first_aux - (circuit->shape_of(instance).allocated() == 0 ? 1 : 0);
      ASSERT_EQ(wire / aux_per_sector, own / aux_per_sector);
    }
  }
}

TEST(Circuits, SealInputsEqualTheReferences) {
  const auto table = expected_table("seal-inputs.tsv");
  ASSERT_EQ(table.size(), 15);
  for (const auto& line : table) {
    const auto bytes = [&](size_t column) {
      Bytes32 value;
      std::ranges::copy(parse_hex32(line[column], "a cell"), value.begin());
      return value;
    };
    const porep::Seal seal{.type = porep::SealType(std::stoull(line[0])),
                           .miner = std::stoull(line[1]),
                           .sector = std::stoull(line[2]),
                           .ticket = bytes(5),
                           .seed = bytes(6),
                           .comm_d = Fr::from_bytes(bytes(4)).value(),
                           .comm_r = Fr::from_bytes(bytes(3)).value()};
    Sha256 hash;
    for (uint32_t partition = 0; partition < seal.type.size().porep_partitions; ++partition) {
      for (const Fr& input : seal.public_inputs(partition)) hash.add(input);
    }
    EXPECT_EQ(hash.finish_as_hex(), line[7]) << "type " << line[0];
  }
}

// Each digest is what `oracle witness FILE --sha256` prints for `filprove sample ID --seed 1`.
TEST(Circuits, WitnessesOfSamplesEqualTheReferences) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"porep-2k", "036d88d520a64341f8309645810728d9d849ddc3a48ef1bb0284c504a5e933a9"},
      {"snap-2k", "1fcebdd79566fb30687bb8c40088cac9e1ece7bbabac786d2bc38e405a02b202"},
      {"snap-8m", "c56bf8fb9764e5f0bf092c85c7ba101360e1a0689e1f3f5860c09438b048f02e"},
      {"wpost-2k", "a22e92319076b0bd4719bdc520c3e4706174ba7d5167be8ed913fd4ac92e2de4"},
      {"winning-2k", "58d77aa2f3e0b1fab53c9dfd99800e71e56976c862ae8948a8f939903cc8eeae"},
      {"winning-64g", "e0b0027a03d83687121caddc3dd8b9bda123db02a518acd1778baba80fd069a0"}};
  for (const auto& [id, digest] : cases) {
    Work work;
    Sha256 hash;
    stream_witness(*compiled_circuit(CircuitId::parse(id)), parse(sample(id))->witness(0, work),
                   [&](std::span<const uint8_t> bytes) { hash.add(bytes); });
    EXPECT_EQ(hash.finish_as_hex(), digest) << id;
  }
}

TEST(Samples, SatisfyEveryRowAndDependOnTheSeedAlone) {
  for (const char* id : {"porep-2k", "snap-2k", "wpost-2k", "wpost-512m", "winning-32g"}) {
    const Request request = sample(id, 5);
    Work work;
    EXPECT_NO_THROW(check(*parse(request), work)) << id;
    EXPECT_TRUE(request == sample(id, 5)) << id;
    EXPECT_FALSE(request == sample(id, 6)) << id;
  }
}

// Eleven layers, both upper tree levels, and the last partition.
TEST(Samples, WithoutDataHaveTheValuesThatADerivedKeyExpectsOfTreeD) {
  const CircuitId id = CircuitId::parse("porep-2k");
  const r1cs::Circuit& circuit = *compiled_circuit(id);
  const groth16::RowOffsets offsets(circuit, 2);
  Work work;
  const auto share_as_expected = [&](const Request& request) {
    const r1cs::Witness witness = parse(request)->witness(0, work);
    double rows = 0;
    double equal = 0;
    for (const r1cs::Usual& usual : circuit.usual) {
      EXPECT_EQ(usual.instances.size(), 2) << "one for each challenge";
      for (const uint32_t index : usual.instances) {
        const r1cs::Instance& instance = circuit.instances[index];
        std::vector<groth16::RowOffset> expected(circuit.shape_of(instance).rows());
        offsets.copy(instance.first_row, expected);
        for (uint32_t row = 0; row < expected.size(); ++row, ++rows) {
          equal += std::ranges::all_of(std::array{r1cs::kA, r1cs::kB}, [&](r1cs::Side side) {
            return evaluate_row(circuit, witness, instance, side, row) ==
                   expected[row].element(side);
          });
        }
      }
    }
    return equal / rows;
  };
  EXPECT_EQ(circuit.usual.size(), 12) << "two blocks for each of six levels";
  // All but the few rows that pack additions.
  EXPECT_GT(share_as_expected(make_sample_without_data(id, 1, work)), 0.995);
  EXPECT_LT(share_as_expected(sample("porep-2k")), 0.5);
}

TEST(Samples, HaveWitnessesAtTheLargestSize) {
  for (const char* id : {"porep-64g", "snap-64g"}) {
    const auto statement = parse(sample(id));
    const uint32_t last = statement->circuit_id().partitions() - 1;
    Work work;
    const r1cs::Witness witness = statement->witness(last, work);
    EXPECT_EQ(std::vector(witness.inputs.begin() + 1, witness.inputs.end()),
              statement->public_inputs(last));
  }
}

TEST(CircuitId, NamesReadBack) {
  for (const CircuitId id : all_circuits()) EXPECT_EQ(CircuitId::parse(id.name()), id);
  EXPECT_THAT([] { CircuitId::parse("porep-16g"); }, toy::FailsWith(Fault::kUsage, "32g, 64g"));
}

TEST(OfficialKey, HasThePublishedNamesAndDigests) {
  const auto expect = [](const char* id, const std::string& stem, const char* params,
                         const char* vk) {
    const OfficialKey key = official_key(CircuitId::parse(id));
    EXPECT_EQ(key.params_name, stem + ".params");
    EXPECT_EQ(key.vk_name, stem + ".vk");
    EXPECT_EQ(key.params_digest, params);
    EXPECT_EQ(key.vk_digest, vk);
  };
  expect("porep-32g",
         "v28-stacked-proof-of-replication-merkletree-poseidon_hasher-8-8-0-sha256_hasher-"
         "82a357d2f2ca81dc61bb45f4a762807aedee1b0a53fd6c4e77b46a01bfef7820",
         "6a388072a518cf46ebd661f5cc46900a", "0c7b4aac1c40fdb7eb82bc355b41addf");
  expect("snap-64g",
         "v28-empty-sector-update-merkletree-poseidon_hasher-8-8-2-"
         "102e1444a7e9a97ebf1e3d6855dcc77e66c011ea66f936d9b2c508f87f2f83a7",
         "1a392e7b759fb18e036c7559b5ece816", "80e366df2f1011953c2d01c7b7c9ee8e");
  expect("wpost-2k",
         "v28-proof-of-spacetime-fallback-merkletree-poseidon_hasher-8-0-0-"
         "0170db1f394b35d995252228ee359194b13199d259380541dc529fb0099096b0",
         "7610b9f82bfc88405b7a832b651ce2f6", "0e0958009936b9d5e515ec97b8cb792d");
  expect("winning-8m",
         "v28-proof-of-spacetime-fallback-merkletree-poseidon_hasher-8-0-0-"
         "50c7368dea9593ed0989e70974d28024efa9d156d585b7eea1be22b2e753f331",
         "700171ecf7334e3199437c930676af82", "79ebb55f56fda427743e35053edad8fc");

  std::string hashes;
  for (const CircuitId id : all_circuits()) {
    const std::string name = official_key(id).vk_name;
    hashes += name.substr(name.rfind('-') + 1, 8) + ' ';
  }
  EXPECT_EQ(hashes,
            "032d3138 ecd68364 6babf46c 82a357d2 96f1b4a0 fb9e095b 92180959 61fa69f3 3b7f44a9 "
            "102e1444 0170db1f 5294475d 0cfb4f17 0377ded6 2627e400 3ea05428 50c7368d 7d739b8c "
            "559e581f b6209862 ");
}

}  // namespace
}  // namespace filprove::filecoin
