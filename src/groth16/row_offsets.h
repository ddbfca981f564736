// The values a0 and b0 that a derived key expects of each row's A and B: see derived_key.h.
//
// They are part of its format, so keys and provers must agree on them. In version 1, a0 is 1 in the
// rows (1 - x) * x = 0, and all else is zero. Version 2 differs in the instances that have usual
// values: there a row has the values that those give it, if it has only small coefficients.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "r1cs/circuit.h"

namespace filprove::groth16 {

struct alignas(2) RowOffset {
  [[nodiscard]] int of(r1cs::Side side) const { return side == r1cs::kA ? a : b; }
  [[nodiscard]] Fr element(r1cs::Side side) const {
    if (of(side) == 0) return {};
    return of(side) < 0 ? -Fr(-of(side)) : Fr(of(side));
  }

  int8_t a = 0;
  int8_t b = 0;
};

// The version that a new derived key gets: 2 only where that makes a difference.
inline uint32_t newest_derived_version(const r1cs::Circuit& circuit) {
  return circuit.usual.empty() ? 1 : 2;
}

class RowOffsets {
 public:
  // The circuit must outlive it.
  RowOffsets(const r1cs::Circuit& circuit, uint32_t version);
  // The same for every version.
  static size_t table_size(const r1cs::Circuit& circuit);

  // Those of the rows from `first` on, which may go on past the last row.
  void copy(uint32_t first, std::span<RowOffset> out) const;

  // Instances share their stretches of the table.
  [[nodiscard]] const std::vector<RowOffset>& table() const { return table_; }
  [[nodiscard]] const std::vector<uint32_t>& first_by_instance() const { return first_; }

 private:
  const r1cs::Circuit& circuit_;
  std::vector<RowOffset> table_;
  std::vector<uint32_t> first_;
};

}  // namespace filprove::groth16
