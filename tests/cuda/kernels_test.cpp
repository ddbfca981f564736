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

  // Both kinds of scalars, with `room` bytes beside that many vectors.
  void expect_quotient(const r1cs::Circuit& circuit, int64_t vectors, uint64_t room) {
    device->tune({.vectors = vectors});
    const r1cs::Witness witness = toy::random_witness(circuit, 5);
    Arena arena = scratch();
    const CircuitTables tables(circuit, 2, &*step, arena);
    const uint64_t bytes =
        (vectors * sizeof(Fr) * circuit.domain()) + (2 * Arena::kAlignment) + room;
    auto* memory = arena.take<std::byte>(bytes);
    for (const bool derived : {false, true}) {
      Arena tight(memory, bytes);
      const QuotientForm form = derived ? QuotientForm::kValues : QuotientForm::kCoefficients;
      const ScalarsView scalars = enqueue_quotient(*step, circuit, tables, witness, form, tight);
      const auto words = download(scalars.words, ScalarsView::words_for(scalars.count));
      const auto expected = cpu::quotient_scalars(circuit, witness, derived ? 2 : 0, 0, work);
      ASSERT_EQ(scalars.count, expected.size());
      const Fr word_base(uint64_t{1} << 32);
      for (size_t i = 0; i < scalars.count; ++i) {
        Fr value = words[ScalarsView::place(i, 7)] >> 31 != 0 ? -Fr::one() : Fr();
        for (size_t w = 8; w-- > 0;)
          value = value * word_base + Fr(words[ScalarsView::place(i, w)]);
        ASSERT_EQ(value.to_limbs(), expected[i]) << i << (derived ? " derived" : " plain");
      }
    }
  }
};

TEST_F(Kernels, QuotientEqualsTheCpus) {
  for (const int64_t vectors : {1, 2}) {
    expect_quotient(*toy::with_usual_values(*toy::random_circuit(1, 40, 30, 8)), vectors, 1 << 20);
    expect_quotient(*toy::random_circuit(2, 3, 2, 3), vectors, 1 << 20);
  }
}

TEST_F(Kernels, AWitnessTooLargeForTheCardGoesBySlabs) {
  expect_quotient(*toy::random_circuit(3, 30, 2, 20), 2, 100 * sizeof(Fr));
}

// Half of the room is the witness's, and the rest is less than the rows.
TEST_F(Kernels, WhatOneVectorHasNoRoomForWaitsInHostMemory) {
  const auto circuit = toy::random_circuit(3, 80, 10, 20);
  expect_quotient(*circuit, 1, sizeof(Fr) * circuit->rows * 3 / 4);
}

}  // namespace
}  // namespace filprove::cuda
