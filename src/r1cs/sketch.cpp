#include "r1cs/sketch.h"

#include <algorithm>
#include <bit>

namespace filprove::r1cs {

const Fr& power_of_two(unsigned exponent) {
  static const auto powers = [] {
    std::array<Fr, 255> table = {Fr::one()};
    for (size_t i = 1; i < table.size(); ++i) table[i] = table[i - 1] + table[i - 1];
    return table;
  }();
  return powers.at(exponent);
}

Combination& Combination::add(Variable variable, const Fr& coefficient) {
  terms.emplace_back(variable, coefficient);
  return *this;
}

Combination& Combination::add(const Combination& other, const Fr& factor) {
  for (const auto& [variable, coefficient] : other.terms) add(variable, coefficient * factor);
  return *this;
}

void Combination::normalize() {
  std::ranges::sort(terms, {}, &std::pair<Variable, Fr>::first);
  size_t kept = 0;
  for (size_t i = 0; i < terms.size();) {
    auto sum = terms[i];
    for (++i; i < terms.size() && terms[i].first == sum.first; ++i) sum.second += terms[i].second;
    if (!sum.second.is_zero()) terms[kept++] = sum;
  }
  terms.resize(kept);
}

Combination operator+(Combination a, const Combination& b) {
  a.terms.insert(a.terms.end(), b.terms.begin(), b.terms.end());
  return a;
}

Combination operator-(Combination a, const Combination& b) {
  for (const auto& [variable, coefficient] : b.terms) a.add(variable, -coefficient);
  return a;
}

Combination term(Variable variable, const Fr& coefficient) { return {{{variable, coefficient}}}; }

Row boolean_row(Variable variable) { return {term(kOne) - term(variable), term(variable), {}}; }

size_t Sketch::Hash::operator()(const Fr& value) const {
  return std::bit_cast<Fr::Limbs>(value)[1];
}

Variable Sketch::allocate(bool is_field) {
  shape_.is_field.push_back(is_field);
  return next() - 1;
}

void Sketch::enforce(std::string_view gadget, Row row) {
  if (gadget != last_gadget_ && shape_.name.find(gadget) == std::string::npos) {
    shape_.name.append(shape_.name.empty() ? "" : " + ").append(gadget);
  }
  last_gadget_ = gadget;
  for (const Side side : kSides) {
    Matrix& matrix = shape_.matrices[side];
    row[side].normalize();
    for (const auto& [variable, coefficient] : row[side].terms) {
      const auto [entry, is_new] =
          coefficient_index_.try_emplace(coefficient, shape_.coefficients.size());
      if (is_new) shape_.coefficients.push_back(coefficient);
      matrix.terms.push_back({variable, entry->second});
    }
    matrix.row_starts.push_back(matrix.terms.size());
  }
}

Sketch::Result Sketch::finish() && {
  const auto is_borrowed = [&](Variable v) { return v < first_aux_ || v >= kInputFlag; };
  std::vector<Variable> wires;
  for (const Matrix& matrix : shape_.matrices) {
    for (const Term& entry : matrix.terms) {
      if (is_borrowed(entry.local)) wires.push_back(entry.local);
    }
  }
  std::ranges::sort(wires);
  wires.erase(std::ranges::unique(wires).begin(), wires.end());

  shape_.borrowed = wires.size();
  for (Matrix& matrix : shape_.matrices) {
    for (Term& entry : matrix.terms) {
      entry.local = is_borrowed(entry.local)
                        ? std::ranges::lower_bound(wires, entry.local) - wires.begin()
                        : shape_.borrowed + (entry.local - first_aux_);
    }
  }
  return {std::move(shape_), std::move(wires)};
}

}  // namespace filprove::r1cs
