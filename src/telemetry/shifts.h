// Noticing that the times of a series of proofs have moved to another level.
//
// The daemon asks after every proof, so the 95% interval of statistics.h alone would raise a false
// alarm every few dozen proofs. A shift must pass that test with a margin, and also stand far
// outside the scatter of the earlier times.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "telemetry/wall_time.h"

namespace filprove::telemetry {

// One comparable job.
struct Point {
  WallTime started;
  double seconds = 0;  // working time
  int64_t setup = 0;   // equal for equal setups
};

// How many of the latest points are worth looking at.
inline constexpr size_t kShiftWindow = 200;
// Smaller shifts are not reported.
inline constexpr double kMinShift = 0.03;

// The index of the first point on the new level, once that is certain. The points are in order of
// time, and start no earlier than the last shift.
std::optional<size_t> find_shift(std::span<const Point> points);

// Whether one job took at least a quarter longer than the earlier ones, and far beyond their
// scatter.
bool is_unusually_slow(double seconds, std::span<const Point> earlier);

}  // namespace filprove::telemetry
