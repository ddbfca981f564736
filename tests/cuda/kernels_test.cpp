#include "cpu/quotient.h"
#include "cuda/kernels/decode.h"
#include "cuda/msm.h"
#include "cuda/needs_card.h"
#include "cuda/quotient.h"
#include "math/ntt.h"
#include "support/msm_cases.h"

namespace filprove::cuda {
namespace {

constexpr uint64_t kScratchBytes = 64 << 20;

class Kernels : public NeedsCard {
 protected:
  void SetUp() override {
    NeedsCard::SetUp();
    if (IsSkipped()) return;
    device.emplace(Options{.limit_bytes = uint64_t{2} << 30});
    step.emplace(*device, work);
  }

  Arena scratch() { return device->scratch(kScratchBytes, kScratchBytes); }

  template <class T>
  std::vector<T> download(const T* from, size_t count) {
    std::vector<T> values(count);
    step->download(values.data(), from, count * sizeof(T));
    return values;
  }

  template <class Group>
  void expect_msm(uint32_t size, const groth16::Tuning& tuning) {
    const toy::MsmCase<Group> problem(size, size);
    device->tune(tuning);
    Arena arena = scratch();
    const auto* points = reinterpret_cast<std::byte*>(step->upload(arena, problem.bases));
    const ScalarsView scalars{arena.take<uint32_t>(ScalarsView::kWords * size), size};
    enqueue_scalars(step->stream(), step->upload(arena, problem.scalars), Fr::one(), 0, scalars);
    const MsmShape shape{.points = size, .resident = size, .window_bits = tuning.window_h};
    const auto sums = Msm<Group>::compute(*step, Phase::kMsmH, shape, arena, [&](Msm<Group>& msm) {
      msm.add_scaled({points, 0, size}, scalars);
    });
    EXPECT_TRUE(sums[0] == problem.sum) << size << " points, window " << tuning.window_h << ", "
                                        << tuning.affine_rounds << " rounds";
  }

  // Both kinds of scalars, with `room` bytes for field elements of the witness.
  void expect_quotient(const r1cs::Circuit& circuit, uint64_t room) {
    const r1cs::Witness witness = toy::random_witness(circuit, 5);
    Arena arena = scratch();
    const CircuitTables tables(circuit, &*step, arena);
    const uint64_t bytes = (2 * sizeof(Fr) * circuit.domain()) + (2 * Arena::kAlignment) + room;
    auto* memory = arena.take<std::byte>(bytes);
    for (const bool derived : {false, true}) {
      Arena tight(memory, bytes);
      const QuotientForm form = derived ? QuotientForm::kValues : QuotientForm::kCoefficients;
      const ScalarsView scalars = enqueue_quotient(*step, circuit, tables, witness, form, tight);
      const auto words = download(scalars.words, ScalarsView::kWords * scalars.count);
      const auto expected = cpu::quotient_scalars(circuit, witness, derived, 0, work);
      ASSERT_EQ(scalars.count, expected.size());
      const Fr word_base(uint64_t{1} << 32);
      for (size_t i = 0; i < scalars.count; ++i) {
        Fr value = words[(7 * scalars.count) + i] >> 31 != 0 ? -Fr::one() : Fr();
        for (size_t w = 8; w-- > 0;) value = value * word_base + Fr(words[(w * scalars.count) + i]);
        ASSERT_EQ(value.to_limbs(), expected[i]) << i << (derived ? " derived" : " plain");
      }
    }
  }

  Work work;
  std::optional<Device> device;
  std::optional<Step> step;
};

// One, two and three passes, with every remainder of the levels by three.
TEST_F(Kernels, NttEqualsTheCpus) {
  toy::Random random(1);
  for (const unsigned log_size : {3, 4, 5, 9, 10, 11, 12, 13, 14, 19}) {
    std::vector<Fr> values(1 << log_size);
    for (Fr& value : values) value = toy::random_fr(random);
    Arena arena = scratch();
    const DomainTables tables(log_size, &*step, arena);
    Fr* on_device = step->upload(arena, values);
    const Ntt ntt(Fr::root_of_unity(log_size), log_size);

    enqueue_to_reversed(step->stream(), tables.forward, on_device);
    ntt.to_reversed<Fr>(values);
    EXPECT_TRUE(download(on_device, values.size()) == values) << log_size;
    enqueue_from_reversed(step->stream(), tables.forward, on_device);
    ntt.from_reversed<Fr>(values);
    EXPECT_TRUE(download(on_device, values.size()) == values) << log_size;
  }
}

TEST_F(Kernels, MsmInG1EqualsTheSumInTheExponent) {
  for (const uint32_t size : {1, 2, 37, 1500}) expect_msm<Group1>(size, {});
  for (const int64_t rounds : {0, 1, 2, 7}) {
    expect_msm<Group1>(200, {.window_h = 2 + rounds, .affine_rounds = rounds, .affine_batch = 9});
  }
  expect_msm<Group1>(700, {.window_h = 9, .affine_rounds = 2, .pass_entries = 300});
  // On the emulated device, long enough for two waves and for staggered batches.
  expect_msm<Group1>(4000, {.window_h = 5, .affine_rounds = 3, .affine_batch = 40});
}

TEST_F(Kernels, MsmInG2EqualsTheSumInTheExponent) {
  expect_msm<Group2>(1, {});
  expect_msm<Group2>(150, {.affine_rounds = 0});
  expect_msm<Group2>(150, {.window_h = 4, .affine_rounds = 3});
}

TEST_F(Kernels, QuotientEqualsTheCpus) {
  expect_quotient(*toy::random_circuit(1, 40, 30, 8), 1 << 20);
  expect_quotient(*toy::random_circuit(2, 3, 2, 3), 1 << 20);
}

TEST_F(Kernels, AWitnessTooLargeForTheCardGoesBySlabs) {
  expect_quotient(*toy::random_circuit(3, 30, 2, 20), 100 * sizeof(Fr));
}

}  // namespace
}  // namespace filprove::cuda
