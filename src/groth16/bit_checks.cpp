#include "groth16/bit_checks.h"

#include <algorithm>

namespace filprove::groth16 {

bool checks_a_bit(const r1cs::Template& shape, uint32_t row) {
  const auto a = shape.matrices[r1cs::kA].row(row);
  const auto b = shape.matrices[r1cs::kB].row(row);
  return a.size() == 2 && b.size() == 1 && shape.matrices[r1cs::kC].row(row).empty() &&
         std::ranges::count(a, b[0].local, &r1cs::Term::local) == 1;
}

r1cs::Bitmap bit_checks(const r1cs::Circuit& circuit) {
  std::vector<std::vector<uint32_t>> by_template;
  for (const auto& shape : circuit.templates) {
    std::vector<uint32_t>& rows = by_template.emplace_back();
    for (uint32_t row = 0; row < shape->rows(); ++row) {
      if (checks_a_bit(*shape, row)) rows.push_back(row);
    }
  }
  std::vector<uint32_t> words((circuit.domain() / 32) + 2);
  for (const r1cs::Instance& instance : circuit.instances) {
    for (const uint32_t row : by_template[instance.shape]) {
      words[(instance.first_row + row) / 32] |= 1U << ((instance.first_row + row) % 32);
    }
  }
  return {words, circuit.domain()};
}

}  // namespace filprove::groth16
