#include "r1cs/gadgets.h"

namespace filprove::r1cs {
namespace {

Combination weighted_sum(std::span<const Bit> bits) {
  Combination sum;
  for (size_t i = 0; i < bits.size(); ++i) sum.add(bits[i].variable, power_of_two(i));
  return sum;
}

void enforce_packed(Builder& builder, std::span<const Bit> bits, Variable packed) {
  builder.enforce("bit packing", [&] { return Row{weighted_sum(bits), term(kOne), term(packed)}; });
}

std::shared_ptr<const Template> decomposition_template() {
  constexpr std::string_view kName = "bit decomposition";
  constexpr Variable kElement = 0;
  Sketch sketch(1);
  Combination sum;
  for (uint32_t i = 0; i < kElementBits; ++i) {
    const Variable bit = sketch.allocate_bit();
    sketch.enforce(kName, boolean_row(bit));
    sum.add(bit, power_of_two(i));
  }
  sketch.enforce(kName, {Combination{}, Combination{}, sum - term(kElement)});
  return std::make_shared<Template>(std::move(sketch).finish().shape);
}

Num pick(Builder& builder, const Bit& condition, const Num& if_set, const Num& if_clear) {
  const Num picked = builder.allocate(condition.value ? if_set.value : if_clear.value);
  builder.enforce("selection", [&] {
    return Row{term(if_clear.variable) - term(if_set.variable), term(condition.variable),
               term(if_clear.variable) - term(picked.variable)};
  });
  return picked;
}

// Whether a and b both have the value `wanted`.
Bit both_are(Builder& builder, bool wanted, const Bit& a, const Bit& b) {
  const bool value = a.value == wanted && b.value == wanted;
  const Bit both{builder.allocate_bits(std::array<uint64_t, 1>{value ? 1U : 0U}, 1), value};
  builder.enforce("selection", [&] {
    const auto factor = [&](const Bit& bit) {
      return wanted ? term(bit.variable) : term(kOne) - term(bit.variable);
    };
    return Row{factor(a), factor(b), term(both.variable)};
  });
  return both;
}

// Each half of the result is either an insertion among four, steered by the two low bits, or a run
// of siblings; the high bit says which.
std::vector<Num> insert_among_eight(Builder& builder, const Num& node,
                                    std::span<const Num> siblings, std::span<const Bit> index) {
  const Bit is_first = both_are(builder, false, index[0], index[1]);
  const Bit is_last = both_are(builder, true, index[0], index[1]);
  const auto among_four = [&](std::span<const Num> three, size_t position) {
    switch (position) {
      case 0:
        return pick(builder, is_first, node, three[0]);
      case 1:
        return pick(builder, index[1], three[1], pick(builder, index[0], node, three[0]));
      case 2:
        return pick(builder, index[1], pick(builder, index[0], three[2], node), three[1]);
      default:
        return pick(builder, is_last, node, three[2]);
    }
  };
  std::vector<Num> children(8);
  for (size_t i = 0; i < 4; ++i) {
    children[i] = pick(builder, index[2], siblings[i], among_four(siblings.first(3), i));
  }
  for (size_t i = 0; i < 4; ++i) {
    children[4 + i] = pick(builder, index[2], among_four(siblings.last(3), i), siblings[3 + i]);
  }
  return children;
}

}  // namespace

std::vector<Num> allocate_all(Builder& builder, std::span<const Fr> values) {
  std::vector<Num> nums;
  nums.reserve(values.size());
  for (const Fr& value : values) nums.push_back(builder.allocate(value));
  return nums;
}

Num allocate_public(Builder& builder, const Fr& value) {
  const Num num = builder.allocate(value);
  enforce_equal(builder, {builder.allocate_input(value), value}, num);
  return num;
}

bool enforce_equal(Builder& builder, const Num& a, const Num& b) {
  builder.enforce("equality", [&] { return Row{term(a.variable), term(kOne), term(b.variable)}; });
  return a.value == b.value;
}

Num add(Builder& builder, const Num& a, const Num& b) {
  const Num sum = builder.allocate(a.value + b.value);
  builder.enforce("sum", [&] {
    return Row{term(a.variable) + term(b.variable), term(kOne), term(sum.variable)};
  });
  return sum;
}

Num multiply(Builder& builder, const Num& a, const Num& b) {
  const Num product = builder.allocate(a.value * b.value);
  builder.enforce("product",
                  [&] { return Row{term(a.variable), term(b.variable), term(product.variable)}; });
  return product;
}

std::vector<Bit> Bits::slice(uint32_t begin, uint32_t size) const {
  std::vector<Bit> bits(size);
  for (uint32_t i = 0; i < size; ++i) bits[i] = (*this)[begin + i];
  return bits;
}

Bits allocate_boolean(Builder& builder, const Fr::Limbs& value, uint32_t count) {
  const Variable first = builder.allocate_bits(value, count);
  for (uint32_t i = 0; i < count; ++i) {
    builder.enforce("boolean", [&] { return boolean_row(first + i); });
  }
  return {first, count, value};
}

Bits decompose(Builder& builder, const Num& element) {
  static constexpr char kKey = 0;
  const Fr::Limbs value = element.value.to_limbs();
  const Variable first = builder.filling() ? builder.allocate_bits(value, kElementBits)
                                           : builder.recorder().place(&kKey, decomposition_template,
                                                                      {element.variable});
  return {first, kElementBits, value};
}

Bits unpack(Builder& builder, const Num& element, uint32_t count) {
  const Bits bits = allocate_boolean(builder, element.value.to_limbs(), count);
  enforce_packed(builder, bits.all(), element.variable);
  return bits;
}

uint64_t integer_of(std::span<const Bit> bits) {
  uint64_t integer = 0;
  for (size_t i = 0; i < bits.size(); ++i) integer |= static_cast<uint64_t>(bits[i].value) << i;
  return integer;
}

Num pack(Builder& builder, std::span<const Bit> bits) {
  const Num packed = builder.allocate(Fr(integer_of(bits)));
  enforce_packed(builder, bits, packed.variable);
  return packed;
}

void pack_into_input(Builder& builder, std::span<const Bit> bits) {
  enforce_packed(builder, bits, builder.allocate_input(Fr(integer_of(bits))));
}

Num select(Builder& builder, std::span<const Num> choices, std::span<const Bit> index) {
  std::vector<Num> left(choices.begin(), choices.end());
  for (size_t bit = index.size(); bit-- > 0;) {
    const size_t half = size_t{1} << bit;
    for (size_t i = 0; i < half; ++i) left[i] = pick(builder, index[bit], left[half + i], left[i]);
  }
  return left[0];
}

std::vector<Num> insert(Builder& builder, const Num& node, std::span<const Num> siblings,
                        std::span<const Bit> index) {
  if (index.size() == 3) return insert_among_eight(builder, node, siblings, index);
  return {pick(builder, index[0], siblings[0], node), pick(builder, index[0], node, siblings[0])};
}

}  // namespace filprove::r1cs
