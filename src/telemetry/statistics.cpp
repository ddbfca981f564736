#include "telemetry/statistics.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <set>

namespace filprove::telemetry {
namespace {

double squared_error_of_mean(std::span<const double> values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::reduce(values.begin(), values.end()) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return squares / (count - 1) / count;
}

// Student's t at 97.5%. Degrees of freedom are rounded down, which errs towards more noise.
double student_t(double freedom) {
  constexpr std::array kTable = {12.706, 4.303, 3.182, 2.776, 2.571,
                                 2.447,  2.365, 2.306, 2.262, 2.228};
  const auto whole = static_cast<size_t>(std::max(1.0, freedom + 1e-9));
  return whole <= kTable.size() ? kTable.at(whole - 1) : 1.96 + (2.65 / static_cast<double>(whole));
}

// Of the C(n + m, n) equally likely orders of the values, two keep the sides apart.
bool are_apart(std::span<const double> before, std::span<const double> after) {
  const auto [before_least, before_most] = std::ranges::minmax(before);
  const auto [after_least, after_most] = std::ranges::minmax(after);
  double chance = 2;
  for (size_t i = 1; i <= before.size(); ++i) chance *= static_cast<double>(i) / (after.size() + i);
  return chance < 0.01 && (after_least > before_most || after_most < before_least);
}

std::vector<double> phase_or_zeros(const Timings& timings, const std::string& phase) {
  const auto found = timings.phases.find(phase);
  return found != timings.phases.end() ? found->second : std::vector(timings.total.size(), 0.0);
}

}  // namespace

double median(std::span<const double> values) {
  if (values.empty()) return 0;
  std::vector sorted(values.begin(), values.end());
  std::ranges::sort(sorted);
  return std::midpoint(sorted[(sorted.size() - 1) / 2], sorted[sorted.size() / 2]);
}

Change change_between(std::span<const double> before, std::span<const double> after) {
  Change change{median(before), median(after)};
  if (before.size() < 2 || after.size() < 2) return change;
  change.apart = are_apart(before, after);
  const double a = squared_error_of_mean(before);
  const double b = squared_error_of_mean(after);
  const double spread = (a * a / static_cast<double>(before.size() - 1)) +
                        (b * b / static_cast<double>(after.size() - 1));
  change.noise =
      spread > 0 ? student_t((a + b) * (a + b) / spread) * std::sqrt((a + b) * std::numbers::pi / 2)
                 : 0;
  return change;
}

Verdict judge(const Change& change, double least) {
  const double noise = change.apart ? 0 : change.noise.value_or(0);
  if (std::abs(change.difference()) <= std::max(least, noise)) {
    return Verdict::kSame;
  }
  return change.difference() > 0 ? Verdict::kSlower : Verdict::kFaster;
}

std::optional<size_t> runs_to_tell(const Change& change, double least, size_t runs) {
  const double wanted = std::max(std::abs(change.difference()), least);
  if (judge(change, least) != Verdict::kSame || change.noise.value_or(0) <= least || wanted <= 0) {
    return std::nullopt;
  }
  // Noise falls with the square root of the runs.
  const double ratio = *change.noise / wanted;
  return static_cast<size_t>(static_cast<double>(runs) * ratio * ratio) + 1;
}

const PhaseChange* Comparison::largest() const {
  if (phases.empty()) return nullptr;
  return total.difference() >= 0 ? &phases.front() : &phases.back();
}

std::string Comparison::cause() const {
  return verdict == Verdict::kSame || phases.empty() ? "" : largest()->phase;
}

Comparison compare(const Timings& before, const Timings& after, double threshold) {
  Comparison comparison{change_between(before.total, after.total)};
  const double least = threshold * comparison.total.before;
  comparison.verdict = judge(comparison.total, least);

  std::set<std::string> names;
  for (const Timings* side : {&before, &after}) {
    for (const auto& [name, seconds] : side->phases) names.insert(name);
  }
  for (const std::string& name : names) {
    const Change change = change_between(phase_or_zeros(before, name), phase_or_zeros(after, name));
    comparison.phases.push_back(
        {name, change, judge(change, std::max(threshold * change.before, least / 5))});
  }
  std::ranges::stable_sort(comparison.phases, std::greater(),
                           [](const PhaseChange& phase) { return phase.change.difference(); });
  return comparison;
}

std::vector<size_t> by_cost(std::span<const Timings> variants) {
  std::vector<size_t> order(variants.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t i) { return median(variants[i].total); });
  return order;
}

}  // namespace filprove::telemetry
