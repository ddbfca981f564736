#include "cuda/kernels/rows.h"

#include "cuda/arith/field.h"
#include "cuda/kernels/launch.h"

namespace filprove::cuda {
namespace {

struct EvaluateRows {
  FILPROVE_SHARED void operator()(uint32_t thread) const {
    const uint32_t place = begin + thread;
    uint32_t index = circuit.row_index[place / CircuitView::kIndexedRows];
    while (circuit.instances[index + 1].first_row <= place) ++index;
    const r1cs::Instance instance = circuit.instances[index];
    const TemplateView& shape = circuit.templates[instance.shape];
    const MatrixView matrix = shape.matrices[target.side];
    const uint32_t row = matrix.order[place - instance.first_row];
    const Scalar* coefficients = as<Scalar>(shape.coefficients);
    const uint32_t borrowed = shape.borrowed;

    Scalar sum{};
    FILPROVE_ROLLED
    for (uint32_t i = matrix.row_starts[row], end = matrix.row_starts[row + 1]; i < end; ++i) {
      const r1cs::Term term = matrix.terms[i];
      const r1cs::Variable variable = instance.variable(term.local, borrowed, circuit.wires);
      const Fr* value = nullptr;  // stays null for a 1
      if (variable > r1cs::kOne) {
        value = witness.inputs + (variable - r1cs::kInputFlag);
      } else if (variable < r1cs::kOne) {
        const r1cs::BitmapWord word = circuit.is_field[variable / 32];
        const uint32_t bit = witness.bits[variable / 32] >> (variable % 32) & 1;
        if (word.test(variable)) {
          value = witness.fields + (word.rank(variable) - witness.first_field);
        } else if (bit == 0) {
          continue;
        }
      }
      Scalar product = load(coefficients + term.coefficient);
      if (value != nullptr) product = product * load(as<Scalar>(value));
      sum = sum + product;
    }

    const uint32_t at = instance.first_row + row;
    if (target.times != nullptr) sum = sum * load(as<Scalar>(target.times) + at);
    if (target.add) sum = sum + load(as<Scalar>(target.out) + at);
    as<Scalar>(target.out)[at] = sum;
  }

  CircuitView circuit;
  WitnessView witness;
  uint32_t begin;
  RowTarget target;
};

}  // namespace

void enqueue_rows(Stream& stream, const CircuitView& circuit, const WitnessView& witness,
                  uint32_t begin, uint32_t end, const RowTarget& target) {
  launch<8>(stream, end - begin, EvaluateRows{circuit, witness, begin, target});
}

}  // namespace filprove::cuda
