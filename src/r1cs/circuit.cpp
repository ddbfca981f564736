#include "r1cs/circuit.h"

#include <bit>
#include <set>

namespace filprove::r1cs {
namespace {

// A subset of a template's variables, in a form that is quick to lay over each instance.
struct Marks {
  Marks(const Template& shape, const std::vector<bool>& by_local)
      : allocated((shape.allocated() + 31) / 32) {
    for (uint32_t local = 0; local < by_local.size(); ++local) {
      if (!by_local[local]) continue;
      if (local < shape.borrowed) {
        borrowed.push_back(local);
      } else {
        allocated[(local - shape.borrowed) / 32] |= 1U << ((local - shape.borrowed) % 32);
      }
    }
  }

  std::vector<uint32_t> borrowed;
  std::vector<uint32_t> allocated;
};

// The aux variables that `mark` picks in any instance. Picked inputs go to `inputs`.
template <class Mark>
Bitmap collect(const Circuit& circuit, Mark mark, std::set<uint32_t>* inputs = nullptr) {
  std::vector<Marks> marks;
  marks.reserve(circuit.templates.size());
  for (const auto& shape : circuit.templates) marks.emplace_back(*shape, mark(*shape));

  std::vector<uint32_t> words((circuit.aux / 32) + 2);
  for (const Instance& instance : circuit.instances) {
    const Marks& marked = marks[instance.shape];
    uint32_t* word = &words[instance.first_aux / 32];
    for (const uint32_t bits : marked.allocated) {
      const uint64_t shifted = uint64_t{bits} << (instance.first_aux % 32);
      *word++ |= static_cast<uint32_t>(shifted);
      *word |= static_cast<uint32_t>(shifted >> 32);
    }
    for (const uint32_t local : marked.borrowed) {
      const Variable variable = circuit.wires[instance.first_wire + local];
      if (variable < kInputFlag) {
        words[variable / 32] |= 1U << (variable % 32);
      } else if (inputs != nullptr) {
        inputs->insert(variable - kInputFlag);
      }
    }
  }
  return {words, circuit.aux};
}

auto used_in(Side side) {
  return [side](const Template& shape) {
    std::vector<bool> used(shape.borrowed + shape.allocated());
    for (const Term& term : shape.matrices[side].terms) used[term.local] = true;
    return used;
  };
}

std::vector<bool> allocated_fields(const Template& shape) {
  std::vector<bool> fields(shape.borrowed);
  fields.insert(fields.end(), shape.is_field.begin(), shape.is_field.end());
  return fields;
}

}  // namespace

std::vector<int8_t> Template::small_coefficients() const {
  std::vector<int8_t> small(coefficients.size());
  for (size_t i = 0; i < small.size(); ++i) {
    for (const int sign : {1, -1}) {
      const Fr::Limbs limbs = (sign > 0 ? coefficients[i] : -coefficients[i]).to_limbs();
      if (limbs[0] < 128 && (limbs[1] | limbs[2] | limbs[3]) == 0) small[i] = sign * limbs[0];
    }
  }
  return small;
}

void Circuit::append(uint32_t shape, std::span<const Variable> borrowed) {
  instances.push_back({shape, rows, aux, static_cast<uint32_t>(wires.size())});
  wires.insert(wires.end(), borrowed.begin(), borrowed.end());
  rows += templates[shape]->rows();
  aux += templates[shape]->allocated();
}

void Circuit::finish() {
  const Matrix empty{.row_starts = {0, 0}};
  const Matrix input{.row_starts = {0, 1}, .terms = {Term{}}};
  templates.push_back(std::make_shared<Template>(
      Template{"public input", 1, {}, {Fr::one()}, {input, empty, empty}}));
  for (uint32_t i = 0; i < inputs; ++i) append(templates.size() - 1, std::array{kInputFlag | i});

  std::set<uint32_t> b_inputs;
  is_field = collect(*this, allocated_fields);
  in_a = collect(*this, used_in(kA));
  in_b = collect(*this, used_in(kB), &b_inputs);
  inputs_in_b.assign(b_inputs.begin(), b_inputs.end());
}

unsigned Circuit::log_domain() const { return std::bit_width(rows - 1); }

}  // namespace filprove::r1cs
