// How two groups of jobs differ: in time, by phase, and in what else changed between them.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "telemetry/history/entry.h"
#include "telemetry/statistics.h"

namespace filprove::telemetry {

// A part of the setup, or a condition, with its values in words.
struct Changed {
  // "tuning.window_h: auto -> 2".
  [[nodiscard]] std::string text() const;
  bool operator==(const Changed&) const = default;

  std::string name;
  std::string before;
  std::string after;
};

// The texts joined, or "nothing that is recorded".
std::string changes_text(std::span<const Changed> changes);

std::vector<Changed> changes_between(const Setup& before, const Setup& after);
// Compares each side's commonest setup and median conditions. Neither side may be empty.
std::vector<Changed> changes_between(std::span<const Entry> before, std::span<const Entry> after);

// The conditions' names and values in words, such as {"PCIe link width", "x16"}.
std::vector<std::pair<std::string, std::string>> describe_conditions(const Numbers& conditions);

// For each name, the median over the jobs that have it.
Numbers medians(std::span<const Entry> entries, Numbers Entry::* numbers);

struct Difference {
  Comparison times;  // without queue and key_load
  std::vector<Changed> changes;
};

// With the threshold of compare(). Neither side may be empty.
Difference difference_between(std::span<const Entry> before, std::span<const Entry> after,
                              double threshold);

// A lasting slowdown of one circuit on one device.
struct Regression {
  // By how much, in which phase, and what changed then.
  [[nodiscard]] std::string sentence() const;

  std::string circuit;
  std::string device;
  WallTime since;
  std::optional<WallTime> ended;  // when the times came back down
  Change seconds;
  std::string phase;
  double phase_seconds = 0;  // that phase's rise
  std::vector<Changed> changes;
};

}  // namespace filprove::telemetry
