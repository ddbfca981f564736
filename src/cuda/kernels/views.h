// A compiled circuit and its witnesses as they lie in device memory.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "groth16/row_offsets.h"
#include "r1cs/circuit.h"

namespace filprove::cuda {

// One side of a row that has only a few bits and the constant, all with small coefficients.
struct alignas(16) SmallRow {
  static constexpr int kLocalBits = 24;

  std::array<uint32_t, 3> terms{};  // a local above a signed byte; zero for no term
  int16_t constant = 0;
  bool is_small = false;  // false in the place of a general row
  uint8_t unused = 0;
};

struct MatrixView {
  const SmallRow* small_rows = nullptr;  // by row; null if the template has none
  // The general rows, in the order of TemplateView::general_rows.
  const uint32_t* row_starts = nullptr;
  const r1cs::Term* terms = nullptr;
};

// A row is small if all its sides are, in every instance. The others are general.
struct TemplateView {
  uint32_t borrowed = 0;
  const Fr* coefficients = nullptr;
  std::array<MatrixView, 3> matrices;
  // Rows of like length side by side, so that a warp's lanes finish together. The first
  // `long_count` each take a whole warp.
  const uint32_t* general_rows = nullptr;
  uint32_t general_count = 0;
  uint32_t long_count = 0;
};

struct CircuitView {
  static constexpr uint32_t kIndexedRows = 256;

  const TemplateView* templates = nullptr;
  const r1cs::Instance* instances = nullptr;  // and one more, which starts at `rows`
  const uint32_t* row_index = nullptr;        // the instance of every kIndexedRows-th row
  const r1cs::Variable* wires = nullptr;
  const r1cs::BitmapWord* is_field = nullptr;
  const groth16::RowOffset* offsets = nullptr;
  const uint32_t* first_offset = nullptr;  // by instance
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
  uint32_t first_bit_word = 0;  // the words before it are not on the device
};

// Scalars as 255-bit signed integers, in tiles of 32. A tile has the first words of its scalars,
// then the second, and so on, so that a window reads only the words that it needs.
struct ScalarsView {
  static constexpr uint64_t kWords = 8;
  static constexpr uint64_t kTile = 32;

  static constexpr uint64_t words_for(uint64_t count) {
    return (count + kTile - 1) / kTile * kTile * kWords;
  }
  // Those of the tiles before this scalar's.
  static constexpr uint64_t words_before(uint64_t scalar) {
    return scalar / kTile * kTile * kWords;
  }
  // Of the tiles that hold these scalars.
  static constexpr uint64_t bytes_of_tiles(uint64_t first, uint64_t end) {
    return sizeof(uint32_t) * (words_for(end) - words_before(first));
  }
  static FILPROVE_HOST_DEVICE size_t place(size_t scalar, uint32_t word) {
    return (scalar / kTile * kTile * kWords) + (word * kTile) + (scalar % kTile);
  }
  [[nodiscard]] FILPROVE_HOST_DEVICE uint32_t& word(size_t scalar, uint32_t index) const {
    return words[place(scalar, index)];
  }

  uint32_t* words = nullptr;
  size_t count = 0;
};

// A vector of the domain, or some rows of it, which may go on in host memory.
struct StashView {
  // Null for a row that is not kept.
  [[nodiscard]] FILPROVE_HOST_DEVICE Fr* place(uint32_t row) const {
    if (kept != nullptr) {
      const r1cs::BitmapWord word{kept[row / 32], kept_before[row / 32]};
      if (!word.test(row)) return nullptr;
      row = word.rank(row);
    }
    return row < on_device ? first + row : rest + (row - on_device);
  }

  Fr* first = nullptr;
  uint32_t on_device = ~0U;  // how many there are at `first`
  Fr* rest = nullptr;
  const uint32_t* kept = nullptr;  // a bit for each row; null if all are kept
  const uint32_t* kept_before = nullptr;
};

// Nearly all of a circuit of bits has small integers for the values of its rows. So they go from
// the rows' kernel to the first transform as a byte each, and the vector holds only the others.
inline constexpr int8_t kInVector = INT8_MIN;

// Consecutive points of a query, in Montgomery form.
struct Run {
  const std::byte* points = nullptr;
  uint32_t first = 0;
  uint32_t count = 0;
};

}  // namespace filprove::cuda
