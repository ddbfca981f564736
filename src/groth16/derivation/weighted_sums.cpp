#include "groth16/derivation/weighted_sums.h"

#include <algorithm>
#include <bit>

namespace filprove::groth16::derivation {
namespace {

// One thread adds a sum's terms in turn, so longer sums become trees.
constexpr uint32_t kMaxTerms = 32;
// A row's powers of two come from one run of doublings unless it would hold more points than this
// for each one that is used. SHA-256 packs its additions into rows that use nearly all 254.
constexpr int kMaxDoublingsPerUse = 8;

int log2_if_exact(const Fr& value) {
  int power = 0;
  int ones = 0;
  const Fr::Limbs limbs = value.to_limbs();
  for (int i = 0; i < 4; ++i) {
    ones += std::popcount(limbs[i]);
    if (limbs[i] != 0) power = (64 * i) + std::countr_zero(limbs[i]);
  }
  return ones == 1 ? power : Coefficient::kOther;
}

}  // namespace

Coefficient::Coefficient(const Fr& of) : value(of), power(log2_if_exact(of)) {
  if (power != kOther) return;
  power = log2_if_exact(-of);
  minus = true;
}

WeightedSums::WeightedSums(uint32_t inputs, uint32_t sums)
    : program_{.size = inputs + sums, .inputs = inputs, .first_output = inputs, .outputs = sums} {}

void WeightedSums::add_columns(const r1cs::Matrix& matrix,
                               std::span<const Coefficient> coefficients, uint32_t first_row,
                               std::span<const uint32_t> sum_of_local) {
  for (uint32_t row = 0; row + 1 < matrix.row_starts.size(); ++row) {
    const uint32_t point = first_row + row;
    int highest = 0;
    int uses = 0;
    for (const r1cs::Term& term : matrix.row(row)) {
      const int power = coefficients[term.coefficient].power;
      if (power <= 0 || sum_of_local[term.local] == kNoSum) continue;
      highest = std::max(highest, power);
      ++uses;
    }
    if (highest > kMaxDoublingsPerUse * uses) highest = 0;
    const uint32_t doubled = allocate(highest);
    if (highest > 0) doublings_.tasks.push_back({point, doubled, static_cast<uint32_t>(highest)});

    for (const r1cs::Term& term : matrix.row(row)) {
      const uint32_t sum = sum_of_local[term.local];
      if (sum == kNoSum) continue;
      const Coefficient& coefficient = coefficients[term.coefficient];
      if (coefficient.power == Coefficient::kOther || coefficient.power > highest) {
        products_.tasks.push_back({coefficient.value, point, allocate(1)});
        add(sum, products_.tasks.back().to);
      } else {
        const uint32_t multiple = coefficient.power == 0 ? point : doubled + coefficient.power - 1;
        add(sum, multiple | (coefficient.minus ? Additions::kMinus : 0));
      }
    }
  }
}

PointProgram WeightedSums::finish() && {
  // A counting sort of the terms by their sums.
  Additions last{std::vector<Additions::Task>(program_.outputs),
                 std::vector<uint32_t>(terms_.size())};
  for (const Term& term : terms_) ++last.tasks[term.sum].count;
  for (uint32_t i = 0, first = 0; i < program_.outputs; ++i) {
    const uint32_t count = last.tasks[i].count;
    last.tasks[i] = {program_.first_output + i, std::exchange(first, first + count), 0};
  }
  for (const Term& term : terms_) {
    Additions::Task& task = last.tasks[term.sum];
    last.terms[task.first + task.count++] = term.point;
  }

  std::vector<Additions> levels;
  for (Additions::Task& task : last.tasks) {
    for (size_t level = 0; task.count > kMaxTerms; ++level) {
      if (level == levels.size()) levels.emplace_back();
      Additions& partial = levels[level];
      const std::span terms = std::span(last.terms).subspan(task.first, task.count);
      task.count = 0;
      for (size_t done = 0; done < terms.size(); done += kMaxTerms) {
        const auto count = static_cast<uint32_t>(std::min<size_t>(kMaxTerms, terms.size() - done));
        partial.tasks.push_back({allocate(1), static_cast<uint32_t>(partial.terms.size()), count});
        partial.terms.insert(partial.terms.end(), &terms[done], &terms[done] + count);
        terms[task.count++] = partial.tasks.back().to;
      }
    }
  }

  program_.steps.emplace_back(std::move(doublings_));
  program_.steps.emplace_back(std::move(products_));
  for (Additions& level : levels) program_.steps.emplace_back(std::move(level));
  program_.steps.emplace_back(std::move(last));
  return std::move(program_);
}

}  // namespace filprove::groth16::derivation
