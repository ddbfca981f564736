#include "r1cs/witness.h"

namespace filprove::r1cs {

Fr evaluate_row(const Circuit& circuit, const Witness& witness, const Instance& instance, Side side,
                uint32_t row) {
  const Template& shape = circuit.shape_of(instance);
  Fr sum;
  for (const Term& term : shape.matrices[side].row(row)) {
    const Fr& coefficient = shape.coefficients[term.coefficient];
    const Variable variable = instance.variable(term.local, shape.borrowed, circuit.wires.data());
    if (variable == kOne || (variable < kInputFlag && witness.bit(variable))) {
      sum += coefficient;
    } else if (variable > kOne || circuit.is_field.test(variable)) {
      const Fr value = witness.value(circuit, variable);
      sum += coefficient == Fr::one() ? value : coefficient * value;
    }
  }
  return sum;
}

}  // namespace filprove::r1cs
