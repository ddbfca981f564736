// A compiled circuit and its witnesses as they lie in device memory.
#pragma once

#include <array>
#include <cstdint>

#include "r1cs/circuit.h"

namespace filprove::cuda {

struct MatrixView {
  static constexpr uint32_t kChecksABit = 0x80000000;  // a flag on the rows in `order`

  const uint32_t* row_starts = nullptr;
  const r1cs::Term* terms = nullptr;
  // Rows of like length side by side, so that a warp's threads finish together.
  const uint32_t* order = nullptr;
};

struct TemplateView {
  uint32_t borrowed = 0;
  const Fr* coefficients = nullptr;
  std::array<MatrixView, 3> matrices;
};

struct CircuitView {
  static constexpr uint32_t kIndexedRows = 256;

  const TemplateView* templates = nullptr;
  const r1cs::Instance* instances = nullptr;  // and one more, which starts at `rows`
  const uint32_t* row_index = nullptr;        // the instance of every kIndexedRows-th row
  const r1cs::Variable* wires = nullptr;
  const r1cs::BitmapWord* is_field = nullptr;
  uint32_t rows = 0;
};

struct WitnessView {
  const Fr* inputs = nullptr;
  const uint32_t* bits = nullptr;
  const Fr* fields = nullptr;  // from the one of rank `first_field` on
  uint32_t first_field = 0;
};

// Witnesses side by side, without their inputs.
struct WitnessesView {
  uint32_t count = 0;
  const uint32_t* bits = nullptr;
  const Fr* fields = nullptr;
  size_t bit_words_each = 0;
  size_t fields_each = 0;
};

// Scalars as 255-bit signed integers. Word w of scalar i is words[w * count + i], so that a window
// reads only the words that it needs.
struct ScalarsView {
  static constexpr uint64_t kWords = 8;

  uint32_t* words = nullptr;
  size_t count = 0;
  // If given, the zero scalars were left out, and this is the point of each of the others.
  uint32_t* points = nullptr;
};

}  // namespace filprove::cuda
