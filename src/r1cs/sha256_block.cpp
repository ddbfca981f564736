#include "r1cs/sha256_block.h"

#include <tbb/concurrent_map.h>

#include <algorithm>
#include <bit>

#include "r1cs/sha256_rounds.h"
#include "r1cs/sketch.h"

namespace filprove::r1cs {
namespace {

// A variable or its complement. The constants are kOne and its complement.
struct Literal {
  [[nodiscard]] bool is_constant() const { return variable == kOne; }
  Literal operator~() const { return {variable, !negated}; }
  bool operator==(const Literal&) const = default;

  Variable variable = kOne;
  bool negated = true;
};

constexpr Literal kTrue{kOne, false};
constexpr Literal kFalse{kOne, true};

void accumulate(Combination& sum, Literal x, const Fr& weight) {
  if (x.negated) sum.add(kOne, weight);
  sum.add(x.variable, x.negated ? -weight : weight);
}

Combination value_of(Literal x) {
  Combination sum;
  accumulate(sum, x, Fr::one());
  return sum;
}

// 32 literals, least significant first; or several words in a row, which stand for their sum.
struct Literals {
  friend Literals operator+(Literals a, const Literals& b) {
    a.bits.insert(a.bits.end(), b.bits.begin(), b.bits.end());
    return a;
  }

  std::vector<Literal> bits;
};

// The gates of sha256_compress(), as rows.
class RowGates {
 public:
  explicit RowGates(Variable borrowed) : sketch_(borrowed), first_aux_(borrowed) {}

  static Literals constant(uint32_t value) {
    Literals word;
    for (int i = 0; i < 32; ++i) word.bits.push_back((value >> i & 1) != 0 ? kTrue : kFalse);
    return word;
  }
  static Literals rotate(Literals x, int by) {
    std::ranges::rotate(x.bits, x.bits.begin() + by);
    return x;
  }
  static Literals shift(Literals x, int by) {
    std::fill_n(x.bits.begin(), by, kFalse);
    return rotate(std::move(x), by);
  }

  Literals differ(const Literals& a, const Literals& b) {
    return bit_by_bit(1, [&](int i) { return differ(a.bits[i], b.bits[i]); });
  }
  Literals choose(const Literals& a, const Literals& b, const Literals& c) {
    return bit_by_bit(1, [&](int i) { return choose(a.bits[i], b.bits[i], c.bits[i]); });
  }
  Literals majority(const Literals& a, const Literals& b, const Literals& c) {
    return bit_by_bit(2, [&](int i) { return majority(a.bits[i], b.bits[i], c.bits[i]); });
  }

  // Allocates every bit of the sum, carries too. Several such equations share a row, each shifted
  // past the one before.
  Literals reduce(const Literals& sum) {
    if (std::ranges::all_of(sum.bits, &Literal::is_constant)) {
      uint32_t value = 0;
      for (size_t i = 0; i < sum.bits.size(); ++i) {
        if (sum.bits[i] == kTrue) value += 1U << (i % 32);
      }
      steps_.emplace_back();
      return constant(value);
    }
    const unsigned width = std::bit_width(sum.bits.size() / 32 * uint64_t{UINT32_MAX});
    Literals result;
    for (unsigned i = 0; i < width; ++i) {
      result.bits.push_back(allocate());
      enforce(boolean_row(result.bits[i].variable));
    }
    if (packed_bits_ + width >= kRowCapacity) close_packed_row();
    for (size_t i = 0; i < sum.bits.size(); ++i) {
      accumulate(packed_[kA], sum.bits[i], power_of_two(packed_bits_ + (i % 32)));
    }
    for (const Literal bit : result.bits)
      accumulate(packed_[kC], bit, power_of_two(packed_bits_++));
    steps_.push_back({(uint64_t{1} << width) - 1, 0});
    result.bits.resize(32);
    return result;
  }

  Sha256Block finish(const std::array<Literals, 8>& outputs) && {
    close_packed_row();
    Sha256Block block{std::make_shared<Template>(std::move(sketch_).finish().shape),
                      std::move(steps_)};
    for (size_t i = 0; i < 8; ++i) block.outputs[i] = outputs[i].bits[0].variable - first_aux_;
    return block;
  }

 private:
  static constexpr unsigned kRowCapacity = 254;

  Literal allocate() { return {sketch_.allocate_bit(), false}; }
  void enforce(Row row) { sketch_.enforce("SHA-256 compression", std::move(row)); }

  void close_packed_row() {
    packed_[kB] = term(kOne);
    enforce(std::exchange(packed_, {}));
    packed_bits_ = 0;
  }

  template <class Gate>
  Literals bit_by_bit(int positions, Gate gate) {
    Literals word;
    Sha256Block::Step step;
    for (int i = 0; i < 32; ++i) {
      const Variable before = sketch_.next();
      word.bits.push_back(gate(i));
      const uint64_t allocated = (1U << (sketch_.next() - before)) - 1;
      step.present |= allocated << (positions * i);
      step.complemented |= static_cast<uint64_t>(word.bits[i].negated) << (positions * i);
    }
    steps_.push_back(step);
    return word;
  }

  // In both two-input gates, a plain operand beside a negated one goes into A.
  Literal differ(Literal a, Literal b) {
    if (a.is_constant()) return a == kTrue ? ~b : b;
    if (b.is_constant()) return b == kTrue ? ~a : a;
    if (a.negated && !b.negated) std::swap(a, b);
    const Variable result = sketch_.allocate_bit();
    enforce({term(a.variable, power_of_two(1)), term(b.variable),
             term(a.variable) + term(b.variable) - term(result)});
    return {result, a.negated != b.negated};
  }

  Literal both(Literal a, Literal b) {
    if (a.is_constant()) return a == kTrue ? b : kFalse;
    if (b.is_constant()) return b == kTrue ? a : kFalse;
    if (a.negated && !b.negated) std::swap(a, b);
    const Literal result = allocate();
    enforce({value_of(a), value_of(b), value_of(result)});
    return result;
  }

  Literal either(Literal a, Literal b) { return ~both(~a, ~b); }

  // Where several operands are constant, the order of these cases decides which rows result.
  Literal choose(Literal a, Literal b, Literal c) {
    if (a == kFalse) return c;
    if (b == kFalse) return both(~a, c);
    if (c == kFalse) return both(a, b);
    if (c == kTrue) return either(~a, b);
    if (b == kTrue) return either(a, c);
    const Literal result = allocate();
    enforce({value_of(b) - value_of(c), value_of(a), value_of(result) - value_of(c)});
    return result;
  }

  Literal majority(Literal a, Literal b, Literal c) {
    if (a.is_constant()) return a == kTrue ? either(b, c) : both(b, c);
    if (b.is_constant()) return b == kTrue ? either(a, c) : both(a, c);
    if (c.is_constant()) return c == kTrue ? either(a, b) : both(a, b);
    const Literal result = allocate();
    const Combination bc = value_of(both(b, c));
    enforce({bc + bc - value_of(b) - value_of(c), value_of(a), bc - value_of(result)});
    return result;
  }

  Sketch sketch_;
  Variable first_aux_;
  std::vector<Sha256Block::Step> steps_;
  Row packed_;
  unsigned packed_bits_ = 0;
};

Sha256Block make_block(const BlockPattern& pattern) {
  std::array<Literals, 24> inputs;
  Variable borrowed = 0;
  for (size_t word = 0; word < inputs.size(); ++word) {
    inputs[word] = RowGates::constant(pattern[word].constant_ones);
    for (int i = 0; i < 32; ++i) {
      if ((pattern[word].variable_bits >> i & 1) != 0) inputs[word].bits[i] = {borrowed++, false};
    }
  }
  RowGates gates(borrowed);
  const std::array<Literals, 8> outputs = sha256_compress(gates, inputs);
  return std::move(gates).finish(outputs);
}

}  // namespace

const Sha256Block& Sha256Block::of(const BlockPattern& pattern) {
  static tbb::concurrent_map<BlockPattern, Sha256Block> blocks;
  const auto found = blocks.find(pattern);
  if (found != blocks.end()) return found->second;
  return blocks.emplace(pattern, make_block(pattern)).first->second;
}

}  // namespace filprove::r1cs
