// The values of a circuit's variables, packed: one bit for a bit, a field element for the rest.
#pragma once

#include <cstdint>
#include <vector>

#include "base/pages.h"
#include "math/fr.h"
#include "r1cs/circuit.h"

namespace filprove::r1cs {

struct Witness {
  Witness() = default;
  // All zero, but for the constant.
  explicit Witness(const Circuit& circuit)
      : inputs(circuit.inputs), bits(bit_words(circuit)), fields(circuit.is_field.count()) {
    inputs[0] = Fr::one();
  }

  // One spare word lets a writer store two words at any position.
  static size_t bit_words(const Circuit& circuit) { return (circuit.aux / 64) + 2; }
  static uint64_t bytes(const Circuit& circuit) {
    return (sizeof(uint64_t) * bit_words(circuit)) +
           (sizeof(Fr) * (uint64_t{circuit.inputs} + circuit.is_field.count()));
  }

  [[nodiscard]] bool bit(uint32_t aux) const { return (bits[aux / 64] >> (aux % 64) & 1) != 0; }
  [[nodiscard]] Fr value(const Circuit& circuit, Variable variable) const {
    if (variable >= kInputFlag) return inputs[variable - kInputFlag];
    if (circuit.is_field.test(variable)) return fields[circuit.is_field.rank(variable)];
    return bit(variable) ? Fr::one() : Fr();
  }

  std::vector<Fr> inputs;
  Pages<uint64_t> bits;  // by aux index; zero where the variable is a field element
  Pages<Fr> fields;      // by rank in Circuit::is_field
  // Of Circuit::padded; the others repeat the last of these. It is set before any of them is
  // filled.
  uint32_t distinct_sections = UINT32_MAX;
};

// Row `row` of one side of an instance, applied to the witness.
Fr evaluate_row(const Circuit& circuit, const Witness& witness, const Instance& instance, Side side,
                uint32_t row);

}  // namespace filprove::r1cs
