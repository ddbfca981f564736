// Scalars as Eisenstein integers, which halves the doublings of a scalar multiplication in G1
// (Gallant, Lambert and Vanstone).
//
// With the curve's parameter z, u = z^2 is a sixth root of unity modulo r = z^4 - z^2 + 1, and
// u (x, y) = (beta x, -y). Every scalar is a + b u with a and b below 2^127. We write that in base
// -8, with digits that are themselves of the form a + b u. Up to the six powers of u there are only
// eleven such digits, so 43 additions and a table of eleven points suffice. That is as few as
// width-5 NAFs of a and b take, but here all threads add at the same moments, whatever their
// scalars.
#pragma once

#include <array>

#include "cuda/arith/field.h"

namespace filprove::cuda::eisenstein {

inline constexpr uint64_t kMinusZ = 0xd201000000010000;
inline constexpr int kDigits = 43;
inline constexpr int kEntries = 11;

FILPROVE_HOST_DEVICE Fp beta() {
  return {{{0x798a64e8, 0x30f1361b, 0x7ece5a2a, 0xf3b8ddab, 0xc61577f7, 0x16a8ca3a, 0x74fd029b,
            0xc26a2ff8, 0x60701c6e, 0x3636b766, 0x241b6160, 0x051ba4ab}}};
}

// u^power times an entry of the table.
struct Digit {
  static constexpr uint8_t kZero = kEntries;

  uint8_t entry;
  uint8_t power;
};

// The table's entries are a walk from 1 whose steps are powers of u, so that each takes one mixed
// addition: 1, 1 + u, 2, 2 + u, 1 + 2u, 1 + 3u, 2 + 2u, 3 + 2u, 3 + u, 3, 4.
struct Alphabet {
  struct Value {
    // u^2 = u - 1.
    [[nodiscard]] constexpr Value turned(int power) const {
      Value value = *this;
      for (; power > 0; --power) {
        value = {static_cast<int8_t>(-value.b), static_cast<int8_t>(value.a + value.b)};
      }
      return value;
    }

    int8_t a = 0;
    int8_t b = 0;
  };

  constexpr Alphabet() {
    digits[0] = {Digit::kZero, 0};
    Value entry{1, 0};
    for (uint8_t k = 0; k < kEntries; ++k) {
      for (uint8_t power = 0; power < 6; ++power) {
        const Value value = entry.turned(power);
        const int residue = (8 * (value.a & 7)) + (value.b & 7);
        digits[residue] = {k, power};
        values[residue] = value;
      }
      if (k + 1 == kEntries) break;
      const Value step = Value{1, 0}.turned(steps[k]);
      entry = {static_cast<int8_t>(entry.a + step.a), static_cast<int8_t>(entry.b + step.b)};
    }
  }

  std::array<uint8_t, kEntries - 1> steps = {1, 5, 1, 2, 1, 5, 0, 4, 4, 0};
  // Both by 8 (a mod 8) + (b mod 8).
  std::array<Digit, 64> digits{};
  std::array<Value, 64> values{};
};

// Writes the digits of an integer below r, the lowest first.
FILPROVE_HOST_DEVICE void recode(const Scalar::Integer& integer, const Alphabet& alphabet,
                                 Digit* digits) {
  using Unsigned = __uint128_t;
  using Signed = __int128_t;
  constexpr Unsigned kU = Unsigned{kMinusZ} * kMinusZ;
  Unsigned remainder = 0;
  Unsigned quotient = 0;
  FILPROVE_UNROLL
  for (int i = 3; i >= 0; --i) {
    remainder = remainder << 32 | integer[4 + i];
    quotient = quotient << 32 | integer[i];
  }
  // Long division by u, in which the quotient's bits take the place of the integer's.
  FILPROVE_ROLLED
  for (int bit = 0; bit < 128; ++bit) {
    const bool overflows = remainder >> 127 != 0;
    remainder = remainder << 1 | quotient >> 127;
    quotient <<= 1;
    if (overflows || remainder >= kU) {
      remainder -= kU;
      ++quotient;
    }
  }
  // Both within u / 2 of zero, by 1 + (u - 1) u = r.
  if (remainder > kU / 2) {
    remainder -= kU;
    ++quotient;
  }
  if (quotient > kU / 2) {
    --remainder;
    quotient -= kU - 1;
  }
  auto a = static_cast<Signed>(remainder);
  auto b = static_cast<Signed>(quotient);
  FILPROVE_ROLLED
  for (int i = 0; i < kDigits; ++i) {
    const auto residue = static_cast<int>((8 * (a & 7)) + (b & 7));
    digits[i] = alphabet.digits[residue];
    a = (alphabet.values[residue].a - a) >> 3;
    b = (alphabet.values[residue].b - b) >> 3;
  }
  FILPROVE_ASSERT(a == 0 && b == 0);
}

}  // namespace filprove::cuda::eisenstein
