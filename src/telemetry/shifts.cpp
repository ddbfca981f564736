#include "telemetry/shifts.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <vector>

#include "telemetry/statistics.h"

namespace filprove::telemetry {
namespace {

// What it takes to believe in a shift. The values keep false alarms out of 10,000 steady proofs
// with normal, skewed or two-humped noise: see tests/telemetry/regressions_test.cpp.
struct Evidence {
  size_t least_points;  // on each side
  double noises;        // times the 95% interval of `bench compare`
  double sigmas;        // times the standard error that the earlier scatter predicts
};
// A new setup says where to look, and comes rarely. Any other place is the best of many tries.
constexpr Evidence kAtNewSetup = {3, 1.25, 4};
constexpr Evidence kAnywhere = {12, 1.5, 6};

constexpr size_t kMinUsualPoints = 5;
constexpr double kSlowFactor = 1.25;
constexpr double kSlowSigmas = 4;

std::vector<double> seconds_of(std::span<const Point> points) {
  std::vector<double> values;
  for (const Point& point : points) values.push_back(point.seconds);
  return values;
}

// A standard deviation that outliers do not inflate: from the wider side of the central 80%.
double scatter(std::span<const double> values) {
  constexpr double kSigmasToTenth = 1.2816;
  std::vector sorted(values.begin(), values.end());
  std::ranges::sort(sorted);
  const size_t tenth = sorted.size() / 10;
  const double middle = median(sorted);
  return std::max(middle - sorted[tenth], sorted[sorted.size() - 1 - tenth] - middle) /
         kSigmasToTenth;
}

bool is_shift(std::span<const double> values, size_t split, const Evidence& evidence) {
  const auto before = values.first(split);
  const auto after = values.subspan(split);
  if (std::min(before.size(), after.size()) < evidence.least_points) return false;
  const Change change = change_between(before, after);
  // The shorter side can be calm by chance.
  const double sigma = std::max(scatter(before), after.size() > before.size() ? scatter(after) : 0);
  const double error =
      sigma * std::sqrt(std::numbers::pi / 2 * (1.0 / before.size() + 1.0 / after.size()));
  const double least = std::max(
      {kMinShift * change.before, evidence.noises * *change.noise, evidence.sigmas * error});
  return judge(change, least) != Verdict::kSame;
}

// Where two levels fit best, by least squares. A running median of three first takes out lone
// outliers, and leaves the edge of a step where it is.
size_t best_split(std::span<const double> values) {
  std::vector smooth(values.begin(), values.end());
  for (size_t i = 1; i + 1 < values.size(); ++i) {
    const auto [low, high] = std::minmax(values[i - 1], values[i + 1]);
    smooth[i] = std::clamp(values[i], low, high);
  }
  if (values.size() >= 3) smooth[0] = smooth[1];
  const auto count = static_cast<double>(smooth.size());
  const double mean = std::reduce(smooth.begin(), smooth.end()) / count;
  size_t best = 0;
  double best_gain = 0;
  double excess = 0;
  for (size_t split = 1; split < smooth.size(); ++split) {
    excess += smooth[split - 1] - mean;
    const double gain = excess * excess / (split * (count - split));
    if (gain > best_gain) {
      best = split;
      best_gain = gain;
    }
  }
  return best;
}

}  // namespace

std::optional<size_t> find_shift(std::span<const Point> points) {
  // Noise moves the best split by a point or two from its cause.
  constexpr size_t kSlack = 3;
  const std::vector<double> values = seconds_of(points);
  const size_t best = best_split(values);
  std::optional<size_t> nearest;
  const auto distance = [&](size_t split) { return std::max(split, best) - std::min(split, best); };
  for (size_t split = 1; split < points.size(); ++split) {
    if (points[split].setup == points[split - 1].setup || distance(split) > kSlack) continue;
    if (!nearest || distance(split) < distance(*nearest)) nearest = split;
  }
  if (nearest && is_shift(values, *nearest, kAtNewSetup)) return nearest;
  if (!nearest && is_shift(values, best, kAnywhere)) return best;
  return std::nullopt;
}

bool is_unusually_slow(double seconds, std::span<const Point> earlier) {
  if (earlier.size() < kMinUsualPoints) return false;
  const std::vector<double> values = seconds_of(earlier);
  const double usual = median(values);
  return seconds > kSlowFactor * usual && seconds > usual + (kSlowSigmas * scatter(values));
}

}  // namespace filprove::telemetry
