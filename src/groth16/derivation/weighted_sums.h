// Compiles sums of points with a circuit's coefficients into steps of a PointProgram.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "groth16/point_program.h"
#include "r1cs/circuit.h"

namespace filprove::groth16::derivation {

// A coefficient, and whether it is plus or minus a power of two.
struct Coefficient {
  static constexpr int kOther = -1;

  explicit Coefficient(const Fr& of);

  Fr value;
  int power = kOther;
  bool minus = false;
};

class WeightedSums {
 public:
  static constexpr uint32_t kNoSum = UINT32_MAX;

  // The sums are the program's outputs, and all start as the identity.
  WeightedSums(uint32_t inputs, uint32_t sums);

  void add(uint32_t sum, uint32_t input) { terms_.push_back({sum, input}); }
  // For each term of each row, adds its coefficient times input number first_row + row to the sum
  // that `sum_of_local` names, if any.
  void add_columns(const r1cs::Matrix& matrix, std::span<const Coefficient> coefficients,
                   uint32_t first_row, std::span<const uint32_t> sum_of_local);

  // The points that the program's array has so far.
  [[nodiscard]] uint32_t size() const { return program_.size; }
  PointProgram finish() &&;

 private:
  struct Term {
    uint32_t sum;
    uint32_t point;  // as in Additions::terms
  };

  uint32_t allocate(uint32_t count) { return std::exchange(program_.size, program_.size + count); }

  PointProgram program_;
  Doublings doublings_;
  Products products_;
  std::vector<Term> terms_;
};

}  // namespace filprove::groth16::derivation
