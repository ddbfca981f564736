// Questions to the history. They need no daemon, and never hold one up.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "telemetry/history/difference.h"
#include "telemetry/history/schema.h"
#include "telemetry/history/shifts.h"

namespace filprove::telemetry {

// The jobs that started at `from` or later, and before `to`.
struct Period {
  // As parse_wall_time reads them; an empty text leaves that end open. Throws kUsage.
  static Period parse(std::string_view from, std::string_view to, WallTime now);

  WallTime from = WallTime::min();
  WallTime to = WallTime::max();
};

// Empty strings match everything.
struct JobFilter {
  Period period;
  std::string text;  // within the id or the reason, in any case
  std::string outcome;
  std::string circuit;
  bool only_slow = false;
  double least_seconds = 0;
  size_t limit = 20;
};

// The comparable jobs of one circuit on one device.
struct Series {
  int64_t id = 0;
  std::string circuit;
  std::string device;
};

struct SetupChange {
  WallTime at;
  std::vector<Changed> changes;
};

// For one thread at a time. Everything throws kMachine if the history cannot be read.
class HistoryReader {
 public:
  enum class End : uint8_t { kEarliest, kLatest };

  // Where nothing has been recorded yet, it answers as an empty history does.
  explicit HistoryReader(const std::filesystem::path& state_folder);
  virtual ~HistoryReader() = default;

  // The newest first. Jobs that are still running are left out.
  std::vector<Entry> list(const JobFilter& filter);
  // These two include the spans. An id may have been used several times: that gives the latest.
  std::optional<Entry> find(const std::string& job);
  std::optional<Entry> find(int64_t number);
  // The comparable jobs of its circuit and device just before it, or failing that, just after.
  std::vector<Entry> usual_for(const Entry& entry);

  std::vector<Series> all_series();
  // These two give at most `limit` from one end of the period, in order of time.
  std::vector<Point> points(const Series& series, Period period, size_t limit, End end);
  // With a `build`, only jobs whose build contains that text.
  std::vector<Entry> entries(const Series& series, Period period, size_t limit, End end,
                             const std::string& build = "");
  // The latest first.
  std::vector<Entry> slow_entries(const Series& series, Period period, size_t limit);
  // The start of the level that the series was on just before `time`; min() if it never shifted.
  WallTime level_start(const Series& series, WallTime time = WallTime::max());
  // The start of the last comparable job before `time` whose setup is not this one.
  std::optional<WallTime> last_with_other_setup(const Series& series, WallTime time, int64_t setup);

  // The latest first, and at most a hundred.
  std::vector<Regression> regressions(Period period);
  std::vector<SetupChange> setup_changes(Period period);

 protected:
  HistoryReader(const std::filesystem::path& state_folder, Database::Access access);
  Database& database() { return database_; }

 private:
  std::vector<Entry> read_entries(Rows&& rows);
  std::optional<Entry> with_spans(std::vector<Entry> found);
  const Setup& setup_of(int64_t id);

  RunLocks locks_;
  Database database_;
  std::map<int64_t, Setup> setups_;
};

}  // namespace filprove::telemetry
