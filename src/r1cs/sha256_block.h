// The rows of one SHA-256 compression, which depend on which of its input bits are constants.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <memory>
#include <vector>

#include "r1cs/circuit.h"

namespace filprove::r1cs {

struct WordPattern {
  uint32_t variable_bits = 0;
  uint32_t constant_ones = 0;

  auto operator<=>(const WordPattern&) const = default;
};

// The eight chaining words, then the sixteen of the message.
using BlockPattern = std::array<WordPattern, 24>;

struct Sha256Block {
  // What one word-wide gate allocates. A gate with a constant operand may need no variable for a
  // bit, or one that holds the complement of its result. The majority gate has two positions for
  // each bit: its result, then the product of its last two operands.
  struct Step {
    uint64_t present = 0;
    uint64_t complemented = 0;
  };

  // Made on first use and kept. Safe from any thread.
  static const Sha256Block& of(const BlockPattern& pattern);

  // Borrows the variable bits word by word, least significant first, and then the constant.
  std::shared_ptr<const Template> shape;
  std::vector<Step> steps;  // one for each gate that sha256_compress() calls
  // Where the 32 bits of each output word start among the allocated variables.
  std::array<uint32_t, 8> outputs{};
};

}  // namespace filprove::r1cs
