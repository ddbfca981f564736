// Questions to the history. They need no daemon, and never hold one up.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "telemetry/difference.h"
#include "telemetry/shifts.h"

namespace filprove::telemetry {

class Database;
enum class Access : uint8_t { kRead, kWrite };

inline std::filesystem::path history_file(const std::filesystem::path& state_folder) {
  return state_folder / "history.db";
}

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
  std::string circuit;  // also matches the jobs of its kind that ended before theirs was known
  std::string kind;
  std::optional<uint64_t> miner;
  std::optional<uint64_t> sector;
  bool only_slow = false;
  double least_seconds = 0;
  size_t limit = 20;
  size_t offset = 0;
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

// What a host did over a period.
struct Summary {
  struct Work {
    std::map<std::string, uint64_t> outcomes;
    double median_seconds = 0;  // these two are of the jobs that were done
    double slowest_seconds = 0;
    std::optional<Entry> tightest_post;  // the one with the least margin
    // For sealing: the sectors that it proved in a day, and how many more the cards had time for.
    std::optional<double> sectors_per_day;
    std::optional<double> spare_sectors_per_day;
  };
  struct Card {
    std::string model;
    double busy = 0;  // a share of the measured time
  };
  // Medians of a series' latest proofs.
  struct Speed {
    Series series;
    std::string model;
    size_t proofs = 0;
    double working_seconds = 0;
    Numbers phases;
  };

  std::map<std::string, Work> work;  // by Entry::work
  double measured_seconds = 0;       // the part of the period whose card times are recorded
  std::map<std::string, Card> cards;
  std::vector<Speed> speeds;
};

// One thread opens, uses and closes it. Everything throws if the history cannot be read.
class HistoryReader {
 public:
  enum class End : uint8_t { kEarliest, kLatest };

  // Where nothing has been recorded yet, it answers as an empty history does.
  explicit HistoryReader(const std::filesystem::path& state_folder);
  HistoryReader(const HistoryReader&) = delete;
  HistoryReader& operator=(const HistoryReader&) = delete;
  virtual ~HistoryReader();

  // Those whose id is the filter's text, and then the newest first. Jobs that are still running are
  // left out.
  std::vector<Entry> list(const JobFilter& filter);
  // Whatever the filter's limit and offset.
  uint64_t count(const JobFilter& filter);
  // These three include the spans. An id may have been used several times: that gives the latest,
  // or the one that was under way at `time`.
  std::optional<Entry> find(const std::string& job);
  std::optional<Entry> find(const std::string& job, WallTime time);
  std::optional<Entry> find(int64_t number);
  Summary summary(Period period, WallTime now);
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
  HistoryReader(const std::filesystem::path& state_folder, Access access);
  Database& database() { return *database_; }

 private:
  template <class... Values>
  std::vector<Entry> select(std::string_view index, std::string_view rest, const Values&... values);
  std::optional<Entry> with_spans(std::vector<Entry> found);
  const Setup& setup_of(int64_t id);

  std::unique_ptr<Database> database_;
  std::map<int64_t, Setup> setups_;
};

}  // namespace filprove::telemetry
