// One daemon's connection to the history: adding jobs, noticing shifts, and keeping it in bounds.
#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "telemetry/history/reader.h"
#include "telemetry/history/settings.h"

namespace filprove::telemetry {

// Several may write to one history, from any processes. After an exception, make a new one.
class HistoryWriter : public HistoryReader {
 public:
  // The folder must exist. `run` is when this daemon started; see RunLocks.
  HistoryWriter(const std::filesystem::path& state_folder, const Setup& setup, WallTime run);

  // Stores all of the entries or none, under this writer's setup, and sets their `number` and
  // `slow`. One with the outcome kInterrupted stands for a job that has begun, until an entry with
  // the same id and start replaces it. Gives the regressions that the entries make certain: each is
  // given once, to one writer.
  std::vector<Regression> add(std::span<Entry> entries);

  // Removes some of the jobs that are too old, and of the oldest while the file is too large.
  // Returns whether there is more to remove.
  bool prune(const HistorySettings& settings, WallTime now);

  // Whether the file was removed or replaced.
  [[nodiscard]] bool has_moved() { return database().has_moved(); }

 private:
  Series series_of(const Entry& entry);
  void insert(Entry& entry, std::optional<int64_t> series);
  std::optional<Regression> note_shift(const Series& series, std::span<const Point> level,
                                       size_t split);

  WallTime run_;
  int64_t setup_ = 0;
};

}  // namespace filprove::telemetry
