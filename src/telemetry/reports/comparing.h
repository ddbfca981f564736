// Choosing the two groups of jobs that `jobs compare` sets side by side.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "telemetry/history/reader.h"

namespace filprove::telemetry {

// The jobs of a period, of the builds that contain a text, or both.
struct Side {
  // "FROM..TO", where either time may be left out, or else a part of a build's name. Throws kUsage.
  static Side parse(std::string_view text, WallTime now);

  Period period;
  std::string build;
};

struct SeriesComparison {
  Series series;
  std::vector<Entry> before;  // in order of time, and never empty
  std::vector<Entry> after;
  Difference difference;
};

// Of each side, the latest so many jobs count.
inline constexpr size_t kMaxComparedJobs = 1000;

// Nothing if a side has no job. A side that is not given is the jobs next to the other one. With
// neither, the line is the series' last change of setup or of level, or else a day before its last
// job, or else its middle.
std::optional<SeriesComparison> compare_series(HistoryReader& history, const Series& series,
                                               const std::optional<Side>& before,
                                               const std::optional<Side>& after, double threshold);

}  // namespace filprove::telemetry
