// The CUDA back end as a whole, byte for byte against the CPU's.
#include "cuda/backend.h"

#include <atomic>
#include <mutex>

#include "cuda/needs_card.h"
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
    if (!IsSkipped()) gpu = open_backend({.limit_bytes = 2048 * kMiB});
  }

  std::string cpu_proofs(const toy::Key& key, size_t count) {
    return toy::verified_proofs(*key.plain, *cpu->load(key.plain), count);
  }

  // Resident; split among card, host and file; and derived, from the file alone.
  void expect_proofs(const toy::Key& key, size_t count) {
    const std::string expected = cpu_proofs(key, count);
    const auto loaded = gpu->load(key.plain);
    loaded->warm(0, work);
    EXPECT_EQ(loaded->footprint().device_bytes, key.plain->bytes());
    EXPECT_EQ(toy::verified_proofs(*key.plain, *loaded, count), expected);

    gpu->tune({.affine_rounds = 2, .chunk_points = 50, .resident_percent = 10});
    loaded->warm(key.plain->bytes() / 2, work);
    EXPECT_LE(loaded->footprint().device_bytes, key.plain->bytes() / 10);
    EXPECT_THAT(loaded->footprint().host_bytes,
                testing::AllOf(testing::Gt(0U), testing::Le(key.plain->bytes() / 2)));
    EXPECT_EQ(toy::verified_proofs(*key.plain, *loaded, count), expected);

    gpu->tune({.pinned_staging = 0});
    EXPECT_EQ(toy::verified_proofs(*key.derived, *gpu->load(key.derived), count), expected);

    // With all of H on the device, rows whose scalars are zero are left out.
    gpu->tune({.pass_entries = 100});
    const auto derived = gpu->load(key.derived);
    derived->warm(0, work);
    EXPECT_EQ(toy::verified_proofs(*key.derived, *derived, count), expected);
  }

  Work work;
  std::unique_ptr<groth16::Backend> cpu = cpu::open_backend();
  std::unique_ptr<groth16::Backend> gpu;
};

TEST_F(CudaBackend, ProvesCircuitsOfBits) { expect_proofs(toy::Key(mostly_bits(), *cpu), 3); }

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
  for (const auto& [key, loaded] : {std::pair(&first, one.get()), {&second, other.get()}}) {
    loaded->warm(0, work);
    EXPECT_EQ(toy::verified_proofs(*key->plain, *loaded, 1), cpu_proofs(*key, 1));
    EXPECT_LE(gpu->info().used_bytes, least);
  }
  other->cool();
  gpu->release_scratch();
  EXPECT_EQ(gpu->info().used_bytes, idle);
}

TEST_F(CudaBackend, NamesACorruptPoint) {
  const toy::Key key(mostly_fields(), *cpu);
  const uint64_t point = key.plain->queries[groth16::kB2].offset + (3 * G2Affine::kBytes);
  std::string bytes = read_file(key.paths.params);
  bytes[point + 100] ^= 1;
  write_file(key.paths.params, bytes);
  const auto corrupt = std::make_shared<groth16::ProvingKey>(
      groth16::ProvingKey::open(key.paths.params, key.circuit));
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
  EXPECT_THAT([&] { loaded->quotient_sum(witness[0], 0, stopping); },
              FailsWith(Fault::kCancelled, "stop"));
  const auto proofs = prove(*key.plain, *loaded, witness, stopping);
  EXPECT_TRUE(verify(key.plain->vk, proofs[0], std::span(witness[0].inputs).subspan(1)));
  EXPECT_THAT(stopping.phases, testing::ElementsAre(Phase::kUpload, Phase::kEvaluate, Phase::kNtt,
                                                    Phase::kMsmH, Phase::kMsmBits, Phase::kMsmG1,
                                                    Phase::kMsmG2, Phase::kAssemble));
}

}  // namespace
}  // namespace filprove::cuda
