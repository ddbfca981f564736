#include "cuda/key/row_tables.h"

#include <algorithm>
#include <bit>
#include <optional>

namespace filprove::cuda {
namespace {

// A row with more terms than this is shared among a warp's lanes. Poseidon's rows have fewer, and
// those that pack SHA-256's words have hundreds.
constexpr size_t kLongRow = 128;

// What a local variable is in all instances of its template: a set of these.
enum Kind : uint8_t { kConstant = 1, kBit = 2, kOther = 4 };

std::vector<std::vector<uint8_t>> kinds_by_template(const r1cs::Circuit& circuit) {
  std::vector<std::vector<uint8_t>> kinds;
  for (const auto& shape : circuit.templates) {
    std::vector<uint8_t>& locals = kinds.emplace_back(shape->borrowed);
    for (const bool is_field : shape->is_field) locals.push_back(is_field ? kOther : kBit);
  }
  for (const r1cs::Instance& instance : circuit.instances) {
    for (uint32_t local = 0; local < circuit.shape_of(instance).borrowed; ++local) {
      const r1cs::Variable variable = circuit.wires[instance.first_wire + local];
      const bool is_bit = variable < r1cs::kOne && !circuit.is_field.test(variable);
      kinds[instance.shape][local] |= variable == r1cs::kOne ? kConstant : is_bit ? kBit : kOther;
    }
  }
  return kinds;
}

std::optional<SmallRow> small_row(std::span<const r1cs::Term> terms, std::span<const uint8_t> kinds,
                                  std::span<const int8_t> coefficients) {
  SmallRow row;
  size_t count = 0;
  for (const auto [local, coefficient] : terms) {
    const int8_t value = coefficients[coefficient];
    if (value == 0 || local >> SmallRow::kLocalBits != 0) return std::nullopt;
    if (kinds[local] == kConstant) {
      row.constant += value;
    } else if (kinds[local] == kBit && count < row.terms.size()) {
      row.terms[count++] = local << 8 | static_cast<uint8_t>(value);
    } else {
      return std::nullopt;
    }
  }
  row.is_small = true;
  return row;
}

TemplateView place_template(TableUpload& upload, const r1cs::Template& shape,
                            std::span<const uint8_t> kinds) {
  const std::vector<int8_t> coefficients = shape.small_coefficients();
  std::array<std::vector<SmallRow>, 3> small;
  std::vector<uint32_t> general;
  for (uint32_t row = 0; row < shape.rows(); ++row) {
    std::array<std::optional<SmallRow>, 3> sides;
    for (const r1cs::Side side : r1cs::kSides) {
      sides[side] = small_row(shape.matrices[side].row(row), kinds, coefficients);
    }
    const bool is_small = sides[r1cs::kA] && sides[r1cs::kB] && sides[r1cs::kC];
    if (!is_small) general.push_back(row);
    for (const r1cs::Side side : r1cs::kSides) {
      small[side].push_back(is_small ? *sides[side] : SmallRow());
    }
  }

  const auto length = [&](uint32_t row) {
    size_t most = 0;
    for (const r1cs::Matrix& matrix : shape.matrices) most = std::max(most, matrix.row(row).size());
    return most;
  };
  const auto is_long = [&](uint32_t row) { return length(row) > kLongRow; };
  std::ranges::stable_sort(general, std::greater(), [&](uint32_t row) {
    return std::pair(is_long(row), std::bit_width(length(row) / 6));
  });

  TemplateView view{shape.borrowed, upload.copy(shape.coefficients)};
  view.general_count = general.size();
  view.long_count = std::ranges::count_if(general, is_long);
  for (const r1cs::Side side : r1cs::kSides) {
    r1cs::Matrix kept;
    for (const uint32_t row : general) {
      const auto terms = shape.matrices[side].row(row);
      kept.terms.insert(kept.terms.end(), terms.begin(), terms.end());
      kept.row_starts.push_back(kept.terms.size());
    }
    view.matrices[side] = {general.size() < shape.rows() ? upload.copy(small[side]) : nullptr,
                           upload.copy(kept.row_starts), upload.copy(kept.terms)};
  }
  view.general_rows = upload.copy(general);
  return view;
}

}  // namespace

CircuitView place_circuit(TableUpload& upload, const r1cs::Circuit& circuit,
                          uint32_t derived_version) {
  const auto kinds = kinds_by_template(circuit);
  std::vector<TemplateView> templates;
  for (size_t i = 0; i < kinds.size(); ++i) {
    templates.push_back(place_template(upload, *circuit.templates[i], kinds[i]));
  }
  const auto instances = [&](std::vector<r1cs::Instance>& all) {
    std::ranges::copy(circuit.instances, all.begin());
    all.back().first_row = circuit.rows;
  };
  const auto row_index = [&](std::vector<uint32_t>& index) {
    uint32_t instance = 0;
    for (size_t i = 0; i < index.size(); ++i) {
      while (instance + 1 < circuit.instances.size() &&
             circuit.instances[instance + 1].first_row <= i * CircuitView::kIndexedRows) {
        ++instance;
      }
      index[i] = instance;
    }
  };
  std::optional<groth16::RowOffsets> offsets;
  const auto table = [&](std::vector<groth16::RowOffset>& all) {
    all = offsets.emplace(circuit, derived_version).table();
  };
  const auto firsts = [&](std::vector<uint32_t>& all) { all = offsets->first_by_instance(); };
  return {upload.copy(templates),
          upload.make<r1cs::Instance>(circuit.instances.size() + 1, instances),
          upload.make<uint32_t>((circuit.rows / CircuitView::kIndexedRows) + 1, row_index),
          upload.copy(circuit.wires),
          upload.copy(circuit.is_field.words()),
          upload.make<groth16::RowOffset>(groth16::RowOffsets::table_size(circuit), table),
          upload.make<uint32_t>(circuit.instances.size(), firsts),
          circuit.rows};
}

}  // namespace filprove::cuda
