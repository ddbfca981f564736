// SHA-256 as a circuit. A witness is filled a word at a time.
#pragma once

#include <cstdint>
#include <vector>

#include "r1cs/gadgets.h"

namespace filprove::r1cs {

// 32 bits of a message, some of them variables and the rest constants.
struct Sha256Word {
  [[nodiscard]] Variable variable(unsigned bit) const {
    return first + (bytes_swapped ? bit ^ 24 : bit);
  }

  uint32_t value = 0;
  uint32_t variable_bits = 0;
  Variable first = 0;
  bool bytes_swapped = false;
};

// A whole number of words. No variable may appear twice within one block of 16 words, and the
// first block must hold at least one.
class Sha256Message {
 public:
  // 32 bytes, little-endian, from the 255 bits of a field element.
  void add_element(const Bits& bits);
  // 8 bytes, big-endian, from 64 bits.
  void add_integer(const Bits& bits);
  // 4 bytes, big-endian.
  void add_constant(uint32_t value) { words_.push_back({value}); }

  // The digest as a little-endian integer, cut to 254 bits.
  Num hash(Builder& builder) &&;

 private:
  std::vector<Sha256Word> words_;
};

}  // namespace filprove::r1cs
