// Telling a real change in timings from noise.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace filprove::telemetry {

// Zero for no values.
double median(std::span<const double> values);

// The difference of two medians.
struct Change {
  double before = 0;
  double after = 0;
  // Half the width of a 95% interval for the difference: Welch's, widened by sqrt(pi / 2) because a
  // median scatters that much more than a mean. Unknown unless both sides have two values.
  std::optional<double> noise;
  // Every value of one side lies beyond all of the other, and chance would do that less than once
  // in a hundred times. One very slow run widens the noise, but cannot undo this.
  bool apart = false;

  [[nodiscard]] double difference() const { return after - before; }
};

Change change_between(std::span<const double> before, std::span<const double> after);

enum class Verdict : uint8_t { kSame, kFaster, kSlower };

// A change counts when it exceeds `least`, and either exceeds its noise or has its sides apart.
Verdict judge(const Change& change, double least);

// For a change that does not count only because its noise exceeds `least`: about how many runs of
// each side would tell, where there have been `runs`. Nothing if the verdict stands.
std::optional<size_t> runs_to_tell(const Change& change, double least, size_t runs);

// Seconds of several runs of one thing.
struct Timings {
  std::vector<double> total;
  std::map<std::string, std::vector<double>> phases;  // as many values as `total`, each
};

struct PhaseChange {
  std::string phase;
  Change change;
  Verdict verdict = Verdict::kSame;
};

struct Comparison {
  Change total;
  Verdict verdict = Verdict::kSame;
  std::vector<PhaseChange> phases;  // the largest rise first

  // The phase that moved most in the direction of the total; null without phases.
  [[nodiscard]] const PhaseChange* largest() const;
  // That phase's name; empty if the verdict is kSame.
  [[nodiscard]] std::string cause() const;
};

// The total must move by `threshold` (0.05 for 5%) of itself. A phase must move by that share of
// itself and by a fifth of that share of the total, so that tiny phases stay quiet.
Comparison compare(const Timings& before, const Timings& after, double threshold);

// The indices of the variants, from the one that adds most time to the one that saves most. Those
// without runs come last.
std::vector<size_t> by_cost(std::span<const Timings> variants);

}  // namespace filprove::telemetry
