// The small gadgets. Which factor of a row is A and which is B is part of each one's contract,
// because proving keys depend on it.
#pragma once

#include <span>
#include <vector>

#include "r1cs/builder.h"

namespace filprove::r1cs {

inline constexpr uint32_t kElementBits = 255;

std::vector<Num> allocate_all(Builder& builder, std::span<const Fr> values);
// An aux variable, and a public input that equals it.
Num allocate_public(Builder& builder, const Fr& value);
// Returns whether the values are equal.
bool enforce_equal(Builder& builder, const Num& a, const Num& b);
Num add(Builder& builder, const Num& a, const Num& b);
Num multiply(Builder& builder, const Num& a, const Num& b);

// Consecutive variables that hold the bits of an integer, least significant first.
struct Bits {
  [[nodiscard]] Bit operator[](uint32_t i) const {
    return {first + i, (value[i / 64] >> (i % 64) & 1) != 0};
  }
  [[nodiscard]] std::vector<Bit> slice(uint32_t begin, uint32_t size) const;
  [[nodiscard]] std::vector<Bit> all() const { return slice(0, count); }

  Variable first = 0;
  uint32_t count = 0;
  Fr::Limbs value{};
};

// `value` must be below 2^count. Each bit gets its boolean row.
Bits allocate_boolean(Builder& builder, const Fr::Limbs& value, uint32_t count);
// The 255 bits of an element, constrained by a row whose A and B are empty.
Bits decompose(Builder& builder, const Num& element);
// Its low `count` bits, with none above, constrained by the row (sum of bits) * 1 = element.
Bits unpack(Builder& builder, const Num& element, uint32_t count);

// These three take at most 64 bits, least significant first.
uint64_t integer_of(std::span<const Bit> bits);
Num pack(Builder& builder, std::span<const Bit> bits);
void pack_into_input(Builder& builder, std::span<const Bit> bits);

// choices[index], among 2^index.size() choices.
Num select(Builder& builder, std::span<const Num> choices, std::span<const Bit> index);
// The siblings, with `node` inserted at `index`, which has one bit or three.
std::vector<Num> insert(Builder& builder, const Num& node, std::span<const Num> siblings,
                        std::span<const Bit> index);

}  // namespace filprove::r1cs
