// The CUDA back end as a whole, byte for byte against the CPU's.
#include "cuda/backend.h"

#include <deque>

#include "cuda/needs_card.h"
#include "groth16/derivation/derive.h"
#include "support/padded_circuit.h"
#include "support/toy_key.h"

namespace filprove::cuda {
namespace {

using toy::FailsWith;

constexpr uint64_t kMiB = 1 << 20;

std::shared_ptr<const r1cs::Circuit> mostly_bits() { return toy::random_circuit(1, 6, 36, 2); }
std::shared_ptr<const r1cs::Circuit> mostly_fields() { return toy::random_circuit(2, 6, 3, 15); }

class CudaBackend : public NeedsCard {
 protected:
  void SetUp() override {
    NeedsCard::SetUp();
    if (has_card()) gpu = open_backend({.limit_bytes = 2048 * kMiB});
  }

  std::string cpu_proofs(const toy::Key& key, size_t count) {
    return toy::verified_proofs(*key.plain, *cpu->load(key.plain), count);
  }

  // Resident; split among card, host and file; and derived, from the file alone.
  void expect_proofs(const toy::Key& key, size_t count) {
    const std::string expected = cpu_proofs(key, count);
    const auto loaded = gpu->load(key.plain);
    loaded->warm(0, work);
    EXPECT_GE(loaded->footprint().device_bytes, key.plain->bytes());
    EXPECT_EQ(loaded->host_bytes_wanted(), 0U);
    EXPECT_EQ(toy::verified_proofs(*key.plain, *loaded, count), expected);

    gpu->tune({.affine_rounds = 2, .chunk_points = 50, .resident_percent = 10});
    loaded->warm(key.plain->bytes() / 2, work);
    EXPECT_LE(loaded->footprint().device_bytes, key.plain->bytes() / 10);
    EXPECT_THAT(loaded->footprint().host_bytes,
                testing::AllOf(testing::Gt(0U), testing::Le(key.plain->bytes() / 2)));
    EXPECT_EQ(toy::verified_proofs(*key.plain, *loaded, count), expected);

    gpu->tune({.pinned_staging = 0});
    EXPECT_EQ(toy::verified_proofs(*key.derived, *gpu->load(key.derived), count), expected);

    gpu->tune({.pass_entries = 100});
    const auto derived = gpu->load(key.derived);
    derived->warm(0, work);
    EXPECT_EQ(toy::verified_proofs(*key.derived, *derived, count), expected);
  }

  Work work;
  std::unique_ptr<groth16::Backend> cpu = cpu::open_backend();
  std::unique_ptr<groth16::Backend> gpu;
};

class Uploads : public Work {
 public:
  void record(const Span& span) override { bytes += span.phase == Phase::kUpload ? span.bytes : 0; }

  uint64_t bytes = 0;
};

// The offset of a point of B in the .params file.
uint64_t point_of_b(const toy::Key& key) {
  return key.plain->queries[groth16::kB2].offset + (3 * G2Affine::kBytes);
}

std::shared_ptr<groth16::ProvingKey> with_damage_at(const toy::Key& key, uint64_t offset) {
  std::string bytes = read_file(key.paths.params);
  bytes[offset] ^= 1;
  write_file(key.paths.params, bytes);
  return std::make_shared<groth16::ProvingKey>(
      groth16::ProvingKey::open(key.paths.params, key.circuit));
}

TEST_F(CudaBackend, ProvesCircuitsOfBits) { expect_proofs(toy::Key(mostly_bits(), *cpu), 3); }

TEST_F(CudaBackend, ProvesInOneVectorAndInBands) {
  for (const auto& circuit : {mostly_bits(), mostly_fields()}) {
    const toy::Key key(circuit, *cpu);
    const std::string expected = cpu_proofs(key, 2);
    for (const auto& [form, percent] : {std::pair(key.plain, 100), {key.derived, 15}}) {
      gpu->tune({.resident_percent = percent, .bands = 3, .vectors = 1});
      const auto loaded = gpu->load(form);
      loaded->warm(0, work);
      EXPECT_EQ(toy::verified_proofs(*form, *loaded, 2), expected);
    }
  }
}

TEST_F(CudaBackend, APairOfQuotientsSharesItsReadingOfH) {
  const toy::Key key(toy::random_circuit(7, 9, 36, 2), *cpu);
  std::vector<r1cs::Witness> witnesses;
  for (size_t i = 0; i < 5; ++i) witnesses.push_back(toy::random_witness(*key.circuit, i));
  for (const auto& [form, percent] :
       {std::pair(key.derived, 0), {key.derived, 11}, {key.plain, 9}, {key.derived, 100}}) {
    gpu->tune({.chunk_points = 150, .resident_percent = percent, .quotients = 2});
    const auto loaded = gpu->load(form);
    loaded->warm(UINT64_MAX, work);
    std::array<Uploads, 2> uploads;
    for (const bool pairs : {false, true}) {
      groth16::Prover prover(*form, witnesses, {.pairs = pairs});
      ASSERT_EQ(prover.steps(), pairs ? 4U : 6U);
      for (size_t step = 0; step < prover.steps(); ++step)
        prover.run_step(step, *loaded, uploads[pairs ? 1 : 0]);
      const std::vector<groth16::Proof> proofs = prover.assemble(work);
      for (size_t i = 0; i < proofs.size(); ++i) {
        EXPECT_TRUE(verify(form->vk, proofs[i], std::span(witnesses[i].inputs).subspan(1)))
            << percent;
      }
    }
    // Each of the two pairs saves at least half a reading.
    if (percent == 0) {
      EXPECT_LE(uploads[1].bytes + (G1Affine::kBytes * key.circuit->rows), uploads[0].bytes);
    }
  }
}

// The proofs' witnesses lie at the same addresses, one after the other. In the last proof, other
// work takes the scratch area halfway.
TEST_F(CudaBackend, ACardWithRoomGetsEachWitnessOnceAndNeverAnotherProofs) {
  const toy::Key key(mostly_bits(), *cpu);
  const toy::Key other(mostly_fields(), *cpu);
  gpu->tune({.pass_entries = 256});  // a witness arrives during each pass
  const auto loaded = gpu->load(key.derived);
  loaded->warm(0, work);
  std::vector<r1cs::Witness> witnesses(3);
  for (const uint64_t seed : {0, 10, 20}) {
    for (size_t i = 0; i < 3; ++i) witnesses[i] = toy::random_witness(*key.circuit, seed + i);
    groth16::Prover prover(*key.derived, witnesses, {.slices = true});
    prover.witnesses_are_ready();
    prover.run_step(1, *loaded, work);
    if (seed == 20) toy::verified_proofs(*other.plain, *gpu->load(other.plain), 1);
    Uploads later;
    for (const size_t step : {2, 0, 3}) prover.run_step(step, *loaded, later);
    EXPECT_EQ(later.bytes > 0, seed == 20);
    const std::vector<groth16::Proof> proofs = prover.assemble(work);
    for (size_t i = 0; i < proofs.size(); ++i) {
      EXPECT_TRUE(verify(key.derived->vk, proofs[i], std::span(witnesses[i].inputs).subspan(1)));
    }
  }
}

TEST_F(CudaBackend, AShortWitnessReadsLittleOfAKeyWithSuffixSums) {
  const toy::Key key(toy::padded_circuit(40), *cpu);
  const auto loaded = gpu->load(key.derived);
  for (const groth16::Joining joining :
       {groth16::Joining{.pass_and_quotient = true}, {.pieces = 3}}) {
    const std::array witness = {toy::padded_witness(*key.circuit, 4)};
    groth16::Prover prover(*key.derived, witness, joining);
    Uploads uploads;
    for (size_t step = 0; step < prover.steps(); ++step) prover.run_step(step, *loaded, uploads);
    EXPECT_TRUE(
        verify(key.plain->vk, prover.assemble(work)[0], std::span(witness[0].inputs).subspan(1)));
    EXPECT_LT(uploads.bytes, key.plain->bytes() * 3 / 5);
  }
}

TEST_F(CudaBackend, ProvesWhileLAAndBAreStillOnTheirWay) {
  const toy::Key key(mostly_bits(), *cpu);
  gpu->tune({.chunk_points = 4});
  const auto loaded = gpu->load(key.plain);
  loaded->fill_device(work);
  EXPECT_GE(loaded->footprint().device_bytes, key.plain->bytes());
  EXPECT_EQ(loaded->host_bytes_wanted(), 0U);
  EXPECT_EQ(toy::verified_proofs(*key.plain, *loaded, 2), cpu_proofs(key, 2));
  EXPECT_FALSE(loaded->is_loading());

  // The proof needs H at once, and comes to B only later.
  const uint64_t point = point_of_b(key);
  const auto corrupt = with_damage_at(key, point + 100);
  const auto late = gpu->load(corrupt);
  late->fill_device(work);
  EXPECT_THAT([&] { toy::verified_proofs(*corrupt, *late, 1); },
              FailsWith(Fault::kKey, concat("byte ", point, " is not on the curve")));
}

TEST_F(CudaBackend, ProvesAsManyPartitionsAsPorepAndSnapDealsHave) {
  const toy::Key key(toy::random_circuit(4, 4, 20, 1), *cpu);
  const std::string expected = cpu_proofs(key, 16);
  const auto loaded = gpu->load(key.derived);
  for (const auto [count, percent] : {std::pair(10, 100), {16, 40}}) {
    gpu->tune({.chunk_points = 8, .resident_percent = percent});
    loaded->warm(UINT64_MAX, work);
    EXPECT_EQ(toy::verified_proofs(*key.derived, *loaded, count),
              expected.substr(0, count * groth16::Proof::kBytes));
  }
}

// With six witnesses each, the three provers' bits take two groups of buckets.
TEST_F(CudaBackend, GuestsGetTheirBitsFromTheHostsReadingOfTheKey) {
  const toy::Key key(toy::random_circuit(5, 4, 30, 1), *cpu);
  const auto loaded = gpu->load(key.derived);
  std::vector<r1cs::Witness> witnesses;
  for (size_t i = 0; i < 18; ++i) witnesses.push_back(toy::random_witness(*key.circuit, i));
  std::deque<groth16::Prover> provers;
  for (size_t i = 0; i < 3; ++i)
    provers.emplace_back(*key.derived, std::span(witnesses).subspan(6 * i, 6));

  std::array<Uploads, 3> uploads;
  for (size_t i = 0; i < 3; ++i) {
    for (size_t step = 0; step < provers[i].steps(); ++step) {
      std::vector<groth16::Prover*> guests;
      for (groth16::Prover& other : provers) {
        if (other.can_join(provers[i], step)) guests.push_back(&other);
      }
      provers[i].run_step(step, *loaded, uploads[i], guests);
    }
    const std::vector<groth16::Proof> proofs = provers[i].assemble(work);
    for (size_t j = 0; j < 6; ++j) {
      EXPECT_TRUE(
          verify(key.plain->vk, proofs[j], std::span(witnesses[(6 * i) + j].inputs).subspan(1)));
    }
  }
  const uint64_t pass_bytes = key.derived->bytes() - (G1Affine::kBytes * key.circuit->rows);
  EXPECT_GE(uploads[0].bytes, uploads[1].bytes + pass_bytes);
  EXPECT_EQ(uploads[1].bytes, uploads[2].bytes);
}

TEST_F(CudaBackend, AWitnessIsReadAsItIsFilledAndUploadedOnce) {
  const toy::Key key(toy::random_circuit(6, 12, 3, 15), *cpu);
  const r1cs::Circuit& circuit = *key.circuit;
  const r1cs::Witness whole = toy::random_witness(circuit, 0);
  std::array<r1cs::Witness, 1> growing;
  std::set<uint32_t> asked;
  const auto fill_up_to = [&](uint32_t end) {
    asked.insert(end);
    std::copy_n(whole.fields.data(), circuit.is_field.rank(end), growing[0].fields.data());
    for (uint32_t i = 0; i < end; ++i)
      growing[0].bits[i / 64] |= whole.bits[i / 64] & (uint64_t{1} << (i % 64));
    if (end == circuit.aux) growing[0].inputs = whole.inputs;
  };

  // With the key on the card two sums go side by side, and otherwise one after the other.
  for (const int percent : {100, 60}) {
    gpu->tune({.chunk_points = 50, .resident_percent = percent});
    const auto loaded = gpu->load(key.plain);
    loaded->warm(0, work);
    growing[0] = r1cs::Witness(circuit);
    asked.clear();
    groth16::Prover prover(*key.plain, growing, {.pass_and_quotient = true});
    ASSERT_EQ(prover.steps(), 1U);
    Uploads uploads;
    prover.run_step(0, *loaded, uploads, {}, fill_up_to);
    EXPECT_TRUE(
        verify(key.plain->vk, prover.assemble(work)[0], std::span(whole.inputs).subspan(1)));
    EXPECT_GT(asked.size(), 2U);
    EXPECT_LE(uploads.bytes, r1cs::Witness::bytes(circuit) + key.plain->bytes() -
                                 loaded->footprint().device_bytes);
  }
}

TEST_F(CudaBackend, PiecesOfAPassReadTheKeyOnceBetweenThem) {
  const toy::Key key(toy::random_circuit(6, 12, 3, 15), *cpu);
  const std::array witness = {toy::random_witness(*key.circuit, 0)};
  for (const auto& [backend, percent] :
       {std::pair(gpu.get(), 0), {gpu.get(), 50}, {cpu.get(), 0}}) {
    backend->tune({.resident_percent = percent});
    const auto loaded = backend->load(key.plain);
    loaded->warm(0, work);
    groth16::Prover prover(*key.plain, witness, {.pass_and_quotient = true, .pieces = 3});
    ASSERT_EQ(prover.steps(), 4U);
    Uploads uploads;
    for (size_t step = prover.steps(); step-- > 0;) {
      prover.read_ahead(step, work);
      prover.run_step(step, *loaded, uploads);
    }
    EXPECT_TRUE(
        verify(key.plain->vk, prover.assemble(work)[0], std::span(witness[0].inputs).subspan(1)));
    EXPECT_LE(uploads.bytes, key.plain->bytes() + (3 * r1cs::Witness::bytes(*key.circuit)));
  }
}

TEST_F(CudaBackend, ProvesCircuitsOfFieldElements) {
  expect_proofs(toy::Key(mostly_fields(), *cpu), 2);
}

TEST_F(CudaBackend, MakesAndDerivesTheSameKeys) {
  const auto circuit = toy::random_circuit(3, 4, 3, 2);
  const toy::Key expected(circuit, *cpu);
  const toy::Key made(circuit, *gpu);
  EXPECT_TRUE(read_file(made.paths.params) == read_file(expected.paths.params));
  derive_key(*made.plain, made.folder / "again", *gpu, work);
  EXPECT_TRUE(read_file(made.folder / "again") == read_file(expected.paths.derived));
}

TEST_F(CudaBackend, KeepsToItsLimit) {
  const toy::Key first(mostly_bits(), *cpu);
  const toy::Key second(mostly_fields(), *cpu);
  const uint64_t least = gpu->needs(*first.circuit).least.device_bytes;
  EXPECT_THAT([&] { open_backend({.limit_bytes = least - 1})->load(first.plain); },
              FailsWith(Fault::kResource, concat("needs ", least / kMiB, " MiB")));

  gpu = open_backend({.limit_bytes = least});
  const uint64_t idle = gpu->info().used_bytes;
  const auto one = gpu->load(first.plain);
  const auto other = gpu->load(second.plain);
  one->warm(0, work);
  EXPECT_EQ(toy::verified_proofs(*first.plain, *one, 1), cpu_proofs(first, 1));
  EXPECT_LE(gpu->info().used_bytes, least);

  // The first key has left no room for the second's tables, so those lie in the scratch area.
  const groth16::Footprint held = one->footprint();
  other->warm(0, work);
  for (int turn = 0; turn < 2; ++turn) {
    EXPECT_EQ(toy::verified_proofs(*second.plain, *other, 1), cpu_proofs(second, 1));
    EXPECT_EQ(toy::verified_proofs(*first.plain, *one, 1), cpu_proofs(first, 1));
  }
  EXPECT_EQ(one->footprint().device_bytes, held.device_bytes);
  EXPECT_LE(gpu->info().used_bytes, least);
  one->cool();
  other->cool();
  gpu->release_scratch(0);
  EXPECT_EQ(gpu->info().used_bytes, idle);
}

TEST_F(CudaBackend, NamesACorruptPoint) {
  const toy::Key key(mostly_fields(), *cpu);
  const uint64_t point = point_of_b(key);
  const auto corrupt = with_damage_at(key, point + 100);
  EXPECT_THAT([&] { gpu->load(corrupt)->warm(0, work); },
              FailsWith(Fault::kKey, concat("byte ", point, " is not on the curve")));
}

class StoppingWork : public Work {
 public:
  void record(const Span& span) override { phases.insert(span.phase); }
  void checkpoint() override {
    if (--checkpoints_left == 0) fail(Fault::kCancelled, "stop");
  }

  std::set<Phase> phases;
  int checkpoints_left = 3;
};

TEST_F(CudaBackend, StopsWhenAskedAndThenRecordsEveryPhase) {
  const toy::Key key(mostly_bits(), *cpu);
  const auto loaded = gpu->load(key.plain);
  const std::array witness = {toy::random_witness(*key.circuit, 0)};
  StoppingWork stopping;
  EXPECT_THAT([&] { loaded->sums({.quotient = witness.data()}, stopping); },
              FailsWith(Fault::kCancelled, "stop"));
  const auto proofs = prove(*key.plain, *loaded, witness, stopping);
  EXPECT_TRUE(verify(key.plain->vk, proofs[0], std::span(witness[0].inputs).subspan(1)));
  EXPECT_THAT(stopping.phases, testing::ElementsAre(Phase::kUpload, Phase::kEvaluate, Phase::kNtt,
                                                    Phase::kMsmH, Phase::kMsmBits, Phase::kMsmG1,
                                                    Phase::kMsmG2, Phase::kAssemble));
}

}  // namespace
}  // namespace filprove::cuda
