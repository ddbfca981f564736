// Rows as linear combinations of variables, and their conversion to a template.
#pragma once

#include <array>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "math/fr.h"
#include "r1cs/circuit.h"

namespace filprove::r1cs {

// 2^exponent, for an exponent below 255.
const Fr& power_of_two(unsigned exponent);

// A linear combination of variables. It exists only while a circuit is compiled.
struct Combination {
  Combination& add(Variable variable, const Fr& coefficient);
  Combination& add(const Combination& other, const Fr& factor);
  // Sorts the terms by variable, sums those of one variable and drops the zeros.
  void normalize();

  friend Combination operator+(Combination a, const Combination& b);
  friend Combination operator-(Combination a, const Combination& b);

  std::vector<std::pair<Variable, Fr>> terms;
};

Combination term(Variable variable, const Fr& coefficient = Fr::one());

// a * b = c
using Row = std::array<Combination, 3>;

// The row that allows a variable only the values 0 and 1.
Row boolean_row(Variable variable);

class Sketch {
 public:
  // Aux variables below `first_aux`, and all inputs, are borrowed.
  explicit Sketch(Variable first_aux) : first_aux_(first_aux) {}

  [[nodiscard]] Variable next() const { return first_aux_ + shape_.allocated(); }
  Variable allocate_field() { return allocate(true); }
  Variable allocate_bit() { return allocate(false); }
  // The template is named after the gadgets that gave it rows.
  void enforce(std::string_view gadget, Row row);

  struct Result {
    Template shape;
    std::vector<Variable> wires;  // the borrowed variables that some row uses, ascending
  };
  Result finish() &&;

 private:
  struct Hash {
    size_t operator()(const Fr& value) const;
  };

  Variable allocate(bool is_field);

  Variable first_aux_;
  Template shape_;  // until finish(), a term's `local` is its Variable
  std::string_view last_gadget_;
  std::unordered_map<Fr, uint32_t, Hash> coefficient_index_;
};

}  // namespace filprove::r1cs
