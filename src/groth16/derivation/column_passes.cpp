#include "groth16/derivation/column_passes.h"

#include <algorithm>
#include <numeric>

#include "groth16/derivation/weighted_sums.h"
#include "math/parallel.h"

namespace filprove::groth16::derivation {
namespace {

// The instances of one piece.
struct Group {
  std::span<const r1cs::Instance> instances;
  uint32_t first_row = 0;
  uint32_t rows = 0;
  // Variables go by their positions in L', where the inputs follow the aux variables.
  uint32_t first_own = 0;
  uint32_t own = 0;
  std::vector<uint32_t> borrowed;  // ascending
  Run borrowed_sums;
};

// What both passes need to know.
class Columns {
 public:
  Columns(const r1cs::Circuit& circuit, const ColumnSpec& spec, uint32_t piece_points)
      : circuit_(circuit), spec_(spec) {
    std::vector<uint32_t> points_of_shape;
    for (const auto& shape : circuit.templates) {
      coefficients_.emplace_back(shape->coefficients.begin(), shape->coefficients.end());
      const std::vector<uint32_t> one_sum(shape->borrowed + shape->allocated());
      WeightedSums sums(row_inputs(shape->rows()) + shape->allocated(), one_sum.size());
      for (const auto& [side, points] : spec.by_row) {
        sums.add_columns(shape->matrices[side], coefficients_.back(), 0, one_sum);
      }
      points_of_shape.push_back(sums.size());
    }
    uint32_t points = 0;
    for (const r1cs::Instance& instance : circuit.instances) {
      if (groups_.empty() || points + points_of_shape[instance.shape] > piece_points) {
        groups_.push_back({{&instance, 0}, instance.first_row, 0, instance.first_aux});
        points = 0;
      }
      points += points_of_shape[instance.shape];
      Group& group = groups_.back();
      group.instances = {group.instances.data(), &instance + 1};
      group.rows += circuit.shape_of(instance).rows();
      group.own += circuit.shape_of(instance).allocated();
    }
    for_indices(groups_.size(), 1, [&](size_t i) { list_borrowed(groups_[i]); });
    for (Group& group : groups_) {
      group.borrowed_sums = spec.borrowed.part(spec_.borrowed.count, group.borrowed.size());
      spec_.borrowed.count += group.borrowed.size();
    }
    groups_.push_back({.first_own = circuit.aux, .own = circuit.inputs});
  }

  [[nodiscard]] const ColumnSpec& spec() const { return spec_; }
  // The last stands for the inputs, and has no instances.
  [[nodiscard]] const std::vector<Group>& groups() const { return groups_; }

  [[nodiscard]] Piece sum_borrowed(const Group& group) const {
    WeightedSums sums(row_inputs(group.rows), group.borrowed.size());
    add_rows(sums, group, [&](const r1cs::Instance& instance, std::span<uint32_t> sum_of_local) {
      for (uint32_t local = 0; local < circuit_.shape_of(instance).borrowed; ++local) {
        sum_of_local[local] = rank(group, position(circuit_.variable(instance, local)));
      }
    });
    return {.reads = row_reads(group), .program = std::move(sums).finish()};
  }

  [[nodiscard]] Piece sum_own(const Group& group) const {
    std::vector<Run> reads = row_reads(group);
    std::vector<uint32_t> sum_of_input;  // for those after the rows
    if (!group.instances.empty()) {
      reads.push_back(spec_.l.part(group.first_own, group.own));
      sum_of_input.resize(group.own);
      std::iota(sum_of_input.begin(), sum_of_input.end(), 0);
    }
    for (const Group& borrower : groups_) {
      const uint32_t first = rank(borrower, group.first_own);
      const uint32_t end = rank(borrower, group.first_own + group.own);
      if (first < end) reads.push_back(borrower.borrowed_sums.part(first, end - first));
      for (uint32_t i = first; i < end; ++i) {
        sum_of_input.push_back(borrower.borrowed[i] - group.first_own);
      }
    }

    WeightedSums sums(row_inputs(group.rows) + sum_of_input.size(), group.own);
    for (uint32_t i = 0; i < sum_of_input.size(); ++i) {
      sums.add(sum_of_input[i], row_inputs(group.rows) + i);
    }
    add_rows(sums, group, [&](const r1cs::Instance& instance, std::span<uint32_t> sum_of_local) {
      const std::span own = sum_of_local.subspan(circuit_.shape_of(instance).borrowed);
      std::iota(own.begin(), own.end(), instance.first_aux - group.first_own);
    });
    return {.reads = std::move(reads), .program = std::move(sums).finish()};
  }

 private:
  [[nodiscard]] uint32_t position(r1cs::Variable variable) const {
    return variable < r1cs::kInputFlag ? variable : circuit_.aux + (variable - r1cs::kInputFlag);
  }

  // How many of the group's borrowed variables lie before this position.
  static uint32_t rank(const Group& group, uint32_t position) {
    return std::ranges::lower_bound(group.borrowed, position) - group.borrowed.begin();
  }

  void list_borrowed(Group& group) const {
    for (const r1cs::Instance& instance : group.instances) {
      for (uint32_t local = 0; local < circuit_.shape_of(instance).borrowed; ++local) {
        group.borrowed.push_back(position(circuit_.variable(instance, local)));
      }
    }
    std::ranges::sort(group.borrowed);
    group.borrowed.erase(std::ranges::unique(group.borrowed).begin(), group.borrowed.end());
  }

  [[nodiscard]] uint32_t row_inputs(uint32_t rows) const { return spec_.by_row.size() * rows; }
  [[nodiscard]] std::vector<Run> row_reads(const Group& group) const {
    std::vector<Run> reads;
    for (const auto& [side, points] : spec_.by_row) {
      reads.push_back(points.part(group.first_row, group.rows));
    }
    return reads;
  }

  // name_sums(instance, sum_of_local) sets the entries of the locals that count.
  template <class NameSums>
  void add_rows(WeightedSums& sums, const Group& group, const NameSums& name_sums) const {
    std::vector<uint32_t> sum_of_local;
    for (const r1cs::Instance& instance : group.instances) {
      const r1cs::Template& shape = circuit_.shape_of(instance);
      sum_of_local.assign(shape.borrowed + shape.allocated(), WeightedSums::kNoSum);
      name_sums(instance, sum_of_local);
      const std::span coefficients = coefficients_[instance.shape];
      uint32_t input = instance.first_row - group.first_row;
      for (const auto& [side, points] : spec_.by_row) {
        sums.add_columns(shape.matrices[side], coefficients, input, sum_of_local);
        input += group.rows;
      }
    }
  }

  const r1cs::Circuit& circuit_;
  ColumnSpec spec_;
  std::vector<std::vector<Coefficient>> coefficients_;  // by template
  std::vector<Group> groups_;
};

class BorrowedPass : public Pass {
 public:
  explicit BorrowedPass(std::shared_ptr<const Columns> columns)
      : Pass(columns->spec().borrowed), columns_(std::move(columns)) {}

  [[nodiscard]] uint32_t pieces() const override { return columns_->groups().size() - 1; }
  [[nodiscard]] Piece piece(uint32_t index) const override {
    return columns_->sum_borrowed(columns_->groups()[index]);
  }
  [[nodiscard]] std::vector<Run> writes(uint32_t index) const override {
    return {columns_->groups()[index].borrowed_sums};
  }
  [[nodiscard]] uint32_t cost() const override { return 1; }

 private:
  std::shared_ptr<const Columns> columns_;
};

class OwnPass : public Pass {
 public:
  explicit OwnPass(std::shared_ptr<const Columns> columns)
      : Pass(columns->spec().to), columns_(std::move(columns)) {}

  [[nodiscard]] uint32_t pieces() const override { return columns_->groups().size(); }
  [[nodiscard]] Piece piece(uint32_t index) const override {
    return columns_->sum_own(columns_->groups()[index]);
  }
  [[nodiscard]] std::vector<Run> writes(uint32_t index) const override {
    const Group& group = columns_->groups()[index];
    return {result().part(group.first_own, group.own)};
  }
  [[nodiscard]] uint32_t cost() const override { return 2; }

 private:
  std::shared_ptr<const Columns> columns_;
};

}  // namespace

ColumnPasses column_passes(const r1cs::Circuit& circuit, const ColumnSpec& spec,
                           uint32_t piece_points) {
  const auto columns = std::make_shared<const Columns>(circuit, spec, piece_points);
  return {std::make_unique<BorrowedPass>(columns), std::make_unique<OwnPass>(columns)};
}

}  // namespace filprove::groth16::derivation
