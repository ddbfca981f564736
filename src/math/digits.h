// Bit reversal for NTTs, and signed digits for multi-scalar multiplication.
#pragma once

#include <array>
#include <cstdint>

#include "base/portable.h"

namespace filprove {

// The low `bits` bits of `value`, mirrored.
FILPROVE_HOST_DEVICE uint32_t reverse_bits(uint32_t value, unsigned bits) {
#ifdef __CUDA_ARCH__
  value = __brev(value);
#else
  value = __builtin_bswap32(value);
  value = (value >> 4 & 0x0f0f0f0f) | (value & 0x0f0f0f0f) << 4;
  value = (value >> 2 & 0x33333333) | (value & 0x33333333) << 2;
  value = (value >> 1 & 0x55555555) | (value & 0x55555555) << 1;
#endif
  return static_cast<uint32_t>(uint64_t{value} << bits >> 32);
}

// Booth's recoding gives a window a digit of magnitude at most 2^(width - 1) from the window's bits
// and the one below it, so windows are independent. `word(i)` gives bits 32 i to 32 i + 31 of the
// integer.
template <class Word>
FILPROVE_HOST_DEVICE int32_t booth_digit(uint32_t start, uint32_t width, const Word& word) {
  const uint32_t below = start == 0 ? 0 : start - 1;
  uint64_t run = word(below / 32);
  if ((start + width - 1) / 32 > below / 32) run |= uint64_t{word((below / 32) + 1)} << 32;
  run = start == 0 ? run << 1 : run >> (below % 32);
  const auto taken = static_cast<int32_t>(run & ((2U << width) - 1));
  return ((taken + 1) >> 1) - ((taken >> width) << width);
}

// Cuts an integer of `bits` bits, the top one zero, into windows of nearly equal width.
struct Windows {
  // The fewest windows that are at most `widest` bits wide.
  static constexpr Windows of_width(uint32_t bits, uint32_t widest) {
    return {bits, (bits + widest - 1) / widest};
  }

  [[nodiscard]] FILPROVE_HOST_DEVICE uint32_t start(uint32_t window) const {
    return window * bits / count;
  }
  [[nodiscard]] FILPROVE_HOST_DEVICE uint32_t width(uint32_t window) const {
    return start(window + 1) - start(window);
  }
  [[nodiscard]] FILPROVE_HOST_DEVICE uint32_t widest() const { return (bits + count - 1) / count; }

  [[nodiscard]] int32_t digit(uint32_t window, const std::array<uint64_t, 4>& limbs) const {
    return digit_of_words(
        window, [&](uint32_t i) { return static_cast<uint32_t>(limbs[i / 2] >> (32 * (i % 2))); });
  }

  template <class Word>
  [[nodiscard]] FILPROVE_HOST_DEVICE int32_t digit_of_words(uint32_t window,
                                                            const Word& word) const {
    return booth_digit(start(window), width(window), word);
  }

  uint32_t bits;
  uint32_t count;
};

}  // namespace filprove
