#include "cpu/quotient.h"
#include "cuda/kernels/decode.h"
#include "cuda/on_device.h"
#include "cuda/prove/quotient.h"
#include "support/toy_circuit.h"

namespace filprove::cuda {
namespace {

constexpr uint64_t kScratchBytes = 64 << 20;

class Kernels : public OnDevice {
 protected:
  Kernels() : OnDevice(uint64_t{2} << 30) {}

  Arena scratch() { return device->scratch(kScratchBytes, kScratchBytes); }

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
};

TEST_F(Kernels, QuotientEqualsTheCpus) {
  expect_quotient(*toy::random_circuit(1, 40, 30, 8), 1 << 20);
  expect_quotient(*toy::random_circuit(2, 3, 2, 3), 1 << 20);
}

TEST_F(Kernels, AWitnessTooLargeForTheCardGoesBySlabs) {
  expect_quotient(*toy::random_circuit(3, 30, 2, 20), 100 * sizeof(Fr));
}

}  // namespace
}  // namespace filprove::cuda
