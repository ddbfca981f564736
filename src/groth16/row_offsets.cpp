#include "groth16/row_offsets.h"

#include <algorithm>
#include <optional>

namespace filprove::groth16 {
namespace {

RowOffset without_usual_values(const r1cs::Template& shape, uint32_t row) {
  const auto a = shape.matrices[r1cs::kA].row(row);
  const auto b = shape.matrices[r1cs::kB].row(row);
  const bool checks_a_bit = a.size() == 2 && b.size() == 1 &&
                            shape.matrices[r1cs::kC].row(row).empty() &&
                            std::ranges::count(a, b[0].local, &r1cs::Term::local) == 1;
  return {static_cast<int8_t>(checks_a_bit)};
}

std::optional<int8_t> small_sum(std::span<const r1cs::Term> terms,
                                std::span<const int8_t> coefficients,
                                const std::vector<bool>& values) {
  int sum = 0;
  for (const auto [local, coefficient] : terms) {
    if (coefficients[coefficient] == 0) return std::nullopt;
    if (values[local]) sum += coefficients[coefficient];
  }
  return std::abs(sum) <= INT8_MAX ? std::optional<int8_t>(sum) : std::nullopt;
}

}  // namespace

RowOffsets::RowOffsets(const r1cs::Circuit& circuit, uint32_t version) : circuit_(circuit) {
  std::vector<uint32_t> by_template;
  for (const auto& shape : circuit.templates) {
    by_template.push_back(table_.size());
    for (uint32_t row = 0; row < shape->rows(); ++row) {
      table_.push_back(without_usual_values(*shape, row));
    }
  }
  for (const r1cs::Instance& instance : circuit.instances) {
    first_.push_back(by_template[instance.shape]);
  }
  for (const r1cs::Usual& usual : circuit.usual) {
    if (version < 2) break;
    for (const uint32_t instance : usual.instances) first_[instance] = table_.size();
    const uint32_t index = circuit.instances[usual.instances.front()].shape;
    const r1cs::Template& shape = *circuit.templates[index];
    const std::vector<int8_t> coefficients = shape.small_coefficients();
    for (uint32_t row = 0; row < shape.rows(); ++row) {
      const auto a = small_sum(shape.matrices[r1cs::kA].row(row), coefficients, usual.values);
      const auto b = small_sum(shape.matrices[r1cs::kB].row(row), coefficients, usual.values);
      table_.push_back(a && b ? RowOffset{*a, *b} : table_[by_template[index] + row]);
    }
  }
  table_.resize(table_size(circuit));
}

size_t RowOffsets::table_size(const r1cs::Circuit& circuit) {
  size_t rows = 0;
  for (const auto& shape : circuit.templates) rows += shape->rows();
  for (const r1cs::Usual& usual : circuit.usual) {
    rows += circuit.shape_of(circuit.instances[usual.instances.front()]).rows();
  }
  return rows;
}

void RowOffsets::copy(uint32_t first, std::span<RowOffset> out) const {
  const auto& instances = circuit_.instances;
  auto instance = std::ranges::upper_bound(instances, first, {}, &r1cs::Instance::first_row) - 1;
  for (; !out.empty() && first < circuit_.rows; ++instance) {
    const uint32_t skipped = first - instance->first_row;
    const size_t count =
        std::min<size_t>(circuit_.shape_of(*instance).rows() - skipped, out.size());
    std::copy_n(table_.data() + first_[instance - instances.begin()] + skipped, count, out.begin());
    out = out.subspan(count);
    first += count;
  }
  std::ranges::fill(out, RowOffset());
}

}  // namespace filprove::groth16
