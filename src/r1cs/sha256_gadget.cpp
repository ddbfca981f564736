#include "r1cs/sha256_gadget.h"

#include <algorithm>
#include <bit>

#include "r1cs/sha256_block.h"
#include "r1cs/sha256_rounds.h"

namespace filprove::r1cs {
namespace {

constexpr uint32_t kAllBits = UINT32_MAX;
constexpr unsigned kDigestBits = 254;

// Moves bit i to position 2i.
uint64_t spread(uint64_t x) {
  x = (x | x << 16) & 0x0000ffff0000ffff;
  x = (x | x << 8) & 0x00ff00ff00ff00ff;
  x = (x | x << 4) & 0x0f0f0f0f0f0f0f0f;
  x = (x | x << 2) & 0x3333333333333333;
  return (x | x << 1) & 0x5555555555555555;
}

// The bits of `value` at the positions in `mask`, moved together.
uint64_t gather(uint64_t value, uint64_t mask) {
  uint64_t gathered = 0;
  for (unsigned i = 0; mask != 0; ++i, mask &= mask - 1) {
    gathered |= (value >> std::countr_zero(mask) & 1) << i;
  }
  return gathered;
}

// The gates of sha256_compress(), on values. Each appends the variables that its rows allocate.
class ValueGates {
 public:
  explicit ValueGates(const Sha256Block& block) : step_(block.steps.data()) { words_[0] = 0; }

  static uint64_t constant(uint32_t value) { return value; }
  static uint64_t rotate(uint64_t x, int by) { return std::rotr(static_cast<uint32_t>(x), by); }
  static uint64_t shift(uint64_t x, int by) { return x >> by; }

  uint64_t differ(uint64_t a, uint64_t b) { return keep(a ^ b); }
  uint64_t choose(uint64_t a, uint64_t b, uint64_t c) { return keep((a & b) | (~a & c)); }
  uint64_t majority(uint64_t a, uint64_t b, uint64_t c) {
    const uint64_t result = (a & (b | c)) | (b & c);
    keep(spread(result) | spread(b & c) << 1);
    return result;
  }
  uint64_t reduce(uint64_t sum) { return keep(sum) & kAllBits; }

  Variable store(Builder& builder) const {
    return builder.allocate_bits(std::span(words_).first((count_ + 63) / 64), count_);
  }
  void append_to(std::vector<bool>& values) const {
    for (size_t i = 0; i < count_; ++i) values.push_back((words_[i / 64] >> (i % 64) & 1) != 0);
  }

 private:
  uint64_t keep(uint64_t result) {
    const auto [present, complemented] = *step_++;
    const bool has_gaps = (present & (present + 1)) != 0;
    const uint64_t stored = result ^ complemented;
    const uint64_t bits = has_gaps ? gather(stored, present) : stored & present;
    words_[count_ / 64] |= bits << (count_ % 64);
    words_[(count_ / 64) + 1] = bits >> 1 >> (63 - (count_ % 64));
    count_ += std::popcount(present);
    return result;
  }

  const Sha256Block::Step* step_;
  std::array<uint64_t, 416> words_;  // a block without constants has 26,192 variables
  size_t count_ = 0;
};

// Replaces the eight chaining words at the start of `inputs`.
void compress(Builder& builder, std::array<Sha256Word, 24>& inputs) {
  BlockPattern pattern;
  std::array<uint64_t, 24> values{};
  for (size_t i = 0; i < inputs.size(); ++i) {
    pattern[i] = {inputs[i].variable_bits, inputs[i].value & ~inputs[i].variable_bits};
    values[i] = inputs[i].value;
  }
  const Sha256Block& block = Sha256Block::of(pattern);

  Variable first = 0;
  std::array<uint64_t, 8> outputs{};
  if (builder.filling()) {
    ValueGates gates(block);
    outputs = sha256_compress(gates, values);
    first = gates.store(builder);
  } else {
    std::vector<Variable> wires;
    std::vector<bool> usual;
    for (const Sha256Word& word : inputs) {
      for (unsigned bit = 0; bit < 32; ++bit) {
        if ((word.variable_bits >> bit & 1) == 0) continue;
        wires.push_back(word.variable(bit));
        usual.push_back((word.value >> bit & 1) != 0);
      }
    }
    first = builder.recorder().place(&block, [&] { return block.shape; }, wires);
    if (builder.has_usual_values()) {
      ValueGates gates(block);
      outputs = sha256_compress(gates, values);
      usual.push_back(true);  // the constant
      gates.append_to(usual);
      builder.recorder().note_usual(std::move(usual));
    }
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    inputs[i] = {static_cast<uint32_t>(outputs[i]), kAllBits, first + block.outputs[i]};
  }
}

Num pack_digest(Builder& builder, std::span<const Sha256Word> digest) {
  std::array<uint32_t, 8> integer{};
  for (size_t i = 0; i < integer.size(); ++i) integer[i] = __builtin_bswap32(digest[i].value);
  integer.back() &= kAllBits >> (256 - kDigestBits);
  const Num packed = builder.allocate(Fr::from_limbs(std::bit_cast<Fr::Limbs>(integer)));
  builder.enforce("bit packing", [&] {
    Combination sum;
    for (unsigned i = 0; i < kDigestBits; ++i) {
      sum.add(digest[i / 32].variable((i % 32) ^ 24), power_of_two(i));
    }
    return Row{sum, term(kOne), term(packed.variable)};
  });
  return packed;
}

}  // namespace

void Sha256Message::add_element(const Bits& bits) {
  const auto parts = std::bit_cast<std::array<uint32_t, 8>>(bits.value);
  for (uint32_t i = 0; i < parts.size(); ++i) {
    const uint32_t variables = i + 1 < parts.size() ? kAllBits : kAllBits >> 1;
    words_.push_back(
        {__builtin_bswap32(parts[i]), __builtin_bswap32(variables), bits.first + (32 * i), true});
  }
}

void Sha256Message::add_integer(const Bits& bits) {
  words_.push_back({static_cast<uint32_t>(bits.value[0] >> 32), kAllBits, bits.first + 32});
  words_.push_back({static_cast<uint32_t>(bits.value[0]), kAllBits, bits.first});
}

Num Sha256Message::hash(Builder& builder) && {
  const uint64_t length = 32 * words_.size();
  add_constant(0x80000000);
  while (words_.size() % 16 != 14) add_constant(0);
  add_constant(length >> 32);
  add_constant(length);

  std::array<Sha256Word, 24> inputs;
  for (size_t i = 0; i < kSha256Start.size(); ++i) inputs[i] = {kSha256Start[i]};
  for (auto block = words_.begin(); block != words_.end(); block += 16) {
    std::copy_n(block, 16, inputs.begin() + 8);
    compress(builder, inputs);
  }
  return pack_digest(builder, inputs);
}

}  // namespace filprove::r1cs
