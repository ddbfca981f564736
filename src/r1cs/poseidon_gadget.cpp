#include "r1cs/poseidon_gadget.h"

namespace filprove::r1cs {
namespace {

class PoseidonRows {
 public:
  explicit PoseidonRows(const Poseidon& hasher)
      : hasher_(hasher), name_(concat("Poseidon of arity ", hasher.arity())) {}

  Template sketch() && {
    std::vector<Combination> state = {term(kOne, hasher_.boxed_tag())};
    for (Variable i = 0; i < hasher_.arity(); ++i) {
      const Combination keyed = term(i) + term(kOne, hasher_.first_keys()[i + 1]);
      state.push_back(box(keyed, hasher_.keys()[0][i + 1]));
    }
    for (const FrVector& keys : std::span(hasher_.keys()).subspan(1)) {
      state = mix(state);
      for (size_t i = 0; i < keys.size(); ++i) {
        state[i] = box(product(state[i], term(kOne)), keys[i]);
      }
    }
    product(mix(state)[1], term(kOne));
    return std::move(sketch_).finish().shape;
  }

 private:
  // A new variable that equals a * b + offset.
  Combination product(const Combination& a, const Combination& b, const Fr& offset = Fr()) {
    Combination result = term(sketch_.allocate_field());
    sketch_.enforce(name_, {a, b, result - term(kOne, offset)});
    return result;
  }

  Combination box(const Combination& x, const Fr& key) {
    const Combination square = product(x, x);
    return product(x, product(square, square), key);
  }

  [[nodiscard]] std::vector<Combination> mix(const std::vector<Combination>& state) const {
    std::vector<Combination> mixed(state.size());
    for (size_t i = 0; i < state.size(); ++i) {
      for (size_t j = 0; j < state.size(); ++j) mixed[i].add(state[j], hasher_.mds()[i][j]);
      mixed[i].normalize();
    }
    return mixed;
  }

  const Poseidon& hasher_;
  std::string name_;
  Sketch sketch_{hasher_.arity()};
};

}  // namespace

Num poseidon(Builder& builder, const Poseidon& hasher, std::span<const Num> preimage) {
  const uint32_t digest_offset = hasher.trace_size() - 1;
  if (builder.filling()) {
    std::array<Fr, Poseidon::kMaxArity> values;
    for (size_t i = 0; i < preimage.size(); ++i) values[i] = preimage[i].value;
    const Builder::Fields fields = builder.allocate_fields(hasher.trace_size());
    return {fields.first + digest_offset, hasher.trace(values, fields.values)};
  }
  std::vector<Variable> wires;
  for (const Num& num : preimage) wires.push_back(num.variable);
  const auto make = [&] { return std::make_shared<Template>(PoseidonRows(hasher).sketch()); };
  return {builder.recorder().place(&hasher, make, wires) + digest_offset, Fr()};
}

}  // namespace filprove::r1cs
