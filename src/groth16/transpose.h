// A circuit's matrix applied from the left, as key generation and derivation need it.
#pragma once

#include <span>
#include <vector>

#include "math/parallel.h"
#include "r1cs/circuit.h"

namespace filprove::groth16 {

// For each variable v, adds the sum over rows i of side[i, v] * by_row[i] to its entry in `aux` or
// `inputs`. T is a field element or a point.
template <class T>
void add_transposed(const r1cs::Circuit& circuit, r1cs::Side side, const T* by_row, T* aux,
                    T* inputs) {
  // Instances share the variables that they borrow, so those sums are set aside and added last.
  std::vector<T> by_wire(circuit.wires.size());
  const Fr minus_one = -Fr::one();
  for_indices(circuit.instances.size(), 4, [&](size_t index) {
    const r1cs::Instance& instance = circuit.instances[index];
    const r1cs::Template& shape = circuit.shape_of(instance);
    for (uint32_t row = 0; row < shape.rows(); ++row) {
      const T& weight = by_row[instance.first_row + row];
      for (const r1cs::Term& term : shape.matrices[side].row(row)) {
        T& sum = term.local < shape.borrowed
                     ? by_wire[instance.first_wire + term.local]
                     : aux[instance.first_aux + term.local - shape.borrowed];
        const Fr& coefficient = shape.coefficients[term.coefficient];
        if (coefficient == Fr::one()) {
          sum += weight;
        } else {
          sum += coefficient == minus_one ? -weight : weight * coefficient;
        }
      }
    }
  });
  for (size_t wire = 0; wire < by_wire.size(); ++wire) {
    const r1cs::Variable variable = circuit.wires[wire];
    (variable < r1cs::kInputFlag ? aux[variable] : inputs[variable - r1cs::kInputFlag]) +=
        by_wire[wire];
  }
}

}  // namespace filprove::groth16
