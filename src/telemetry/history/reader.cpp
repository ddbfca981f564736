#include "telemetry/history/reader.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <sqlite3.h>

#include <algorithm>

namespace filprove::telemetry {
namespace {

using std::chrono::microseconds;

constexpr size_t kUsualJobs = 50;

std::string select_jobs(std::string_view index, std::string_view rest) {
  return concat(
      "SELECT number, job, kind, circuit, priority, outcome, fault, reason, started, seconds, "
      "working_seconds, cold, slow, device, phases, conditions, setup FROM jobs ",
      index.empty() ? "" : "INDEXED BY ", index, " WHERE ", rest);
}

constexpr std::string_view kHasEnded = " AND (outcome != 'interrupted' OR NOT is_running(run)) ";
constexpr std::string_view kInSeries = "series = ?1 AND started >= ?2 AND started < ?3 ";

std::string_view order_from(HistoryReader::End end) {
  return end == HistoryReader::End::kLatest ? " ORDER BY started DESC" : " ORDER BY started";
}

Database open_database(const std::filesystem::path& state_folder, Database::Access access) {
  const std::filesystem::path file = history_file(state_folder);
  if (access == Database::Access::kWrite) {
    Database database(file, access);
    prepare_for_writing(database);
    return database;
  }
  std::error_code error;
  if (status(file, error).type() != std::filesystem::file_type::not_found) {
    try {
      Database database(file, access);
      if (has_schema(database)) return database;
    } catch (const Error& cause) {
      fail(Fault::kMachine, "cannot read the history ", file.string(), ": ", cause.what());
    }
  }
  Database empty;
  prepare_for_writing(empty);
  return empty;
}

void is_running(sqlite3_context* context, int /*count*/, sqlite3_value** arguments) {
  const auto* locks = static_cast<const RunLocks*>(sqlite3_user_data(context));
  const WallTime run{microseconds(sqlite3_value_int64(arguments[0]))};
  sqlite3_result_int(context, locks->is_held(run) ? 1 : 0);
}

std::string_view bytes_of(sqlite3_value* value) {
  const auto* bytes = static_cast<const char*>(sqlite3_value_blob(value));
  return {bytes, bytes + sqlite3_value_bytes(value)};
}

// Whether the first argument, which is in lower case, is within another in any case. Unlike LIKE it
// has no wildcards, and it is several times as fast.
void is_within(sqlite3_context* context, int count, sqlite3_value** arguments) {
  const std::string_view wanted = bytes_of(arguments[0]);
  const auto has_it = [&](sqlite3_value* value) {
    return !std::ranges::search(bytes_of(value), wanted, {}, [](char letter) {
              return absl::ascii_tolower(letter);
            }).empty();
  };
  sqlite3_result_int(context, std::any_of(arguments + 1, arguments + count, has_it) ? 1 : 0);
}

}  // namespace

Period Period::parse(std::string_view from, std::string_view to, WallTime now) {
  Period period;
  if (!from.empty()) period.from = parse_wall_time(from, now);
  if (!to.empty()) period.to = parse_wall_time(to, now);
  if (period.from >= period.to) {
    fail(Fault::kUsage, "the period from ", from, " to ", to, " ends before it begins");
  }
  return period;
}

HistoryReader::HistoryReader(const std::filesystem::path& state_folder)
    : HistoryReader(state_folder, Database::Access::kRead) {}

HistoryReader::HistoryReader(const std::filesystem::path& state_folder, Database::Access access)
    : locks_(state_folder, Database::Access::kRead),
      database_(open_database(state_folder, access)) {
  sqlite3_create_function(database_.handle(), "is_within", 3, SQLITE_UTF8, nullptr, is_within,
                          nullptr, nullptr);
  sqlite3_create_function(database_.handle(), "is_running", 1, SQLITE_UTF8, &locks_, is_running,
                          nullptr, nullptr);
}

const Setup& HistoryReader::setup_of(int64_t id) {
  if (!setups_.contains(id)) {
    Rows row = database_.query("SELECT lines FROM setups WHERE id = ?1", id);
    setups_[id] = row.next() ? setup_from(row.text(0)) : Setup();
  }
  return setups_[id];
}

std::vector<Entry> HistoryReader::read_entries(Rows&& rows) {
  std::vector<Entry> found;
  while (rows.next()) {
    found.push_back({rows.integer(0), rows.text(1), rows.text(2), rows.text(3), rows.text(4),
                     rows.text(5), rows.text(6), rows.text(7), rows.time(8), rows.real(9),
                     rows.real(10), rows.integer(11) != 0, rows.integer(12) != 0, rows.text(13),
                     numbers_from(rows.text(14)), numbers_from(rows.text(15)),
                     setup_of(rows.integer(16))});
  }
  return found;
}

std::vector<Entry> HistoryReader::list(const JobFilter& filter) {
  std::string where = "started >= ?1 AND started < ?2";
  if (!filter.outcome.empty()) where += " AND outcome = ?3";
  if (!filter.circuit.empty()) where += " AND circuit = ?4";
  if (filter.only_slow) where += " AND slow";
  if (filter.least_seconds > 0) where += " AND seconds >= ?5";
  if (!filter.text.empty()) where += " AND is_within(?6, job, reason)";
  return read_entries(database_.query(
      select_jobs("jobs_by_time", concat(where, kHasEnded, "ORDER BY started DESC LIMIT ?7")),
      filter.period.from, filter.period.to, filter.outcome, filter.circuit, filter.least_seconds,
      absl::AsciiStrToLower(filter.text), filter.limit));
}

std::optional<Entry> HistoryReader::with_spans(std::vector<Entry> found) {
  if (found.empty()) return std::nullopt;
  Entry& entry = found.front();
  Rows rows = database_.query(
      "SELECT phase, part, start, duration, bytes, device FROM spans WHERE job = ?1 "
      "ORDER BY position",
      entry.number);
  while (rows.next()) {
    const auto* const name = std::ranges::find(kPhaseNames, rows.text(0));
    if (name == kPhaseNames.end()) continue;
    const Span span{static_cast<Phase>(name - kPhaseNames.begin()),
                    static_cast<int>(rows.integer(1)),
                    Clock::time_point(microseconds(rows.integer(2))), microseconds(rows.integer(3)),
                    static_cast<uint64_t>(rows.integer(4))};
    entry.spans.push_back({span, entry.job, rows.text(5)});
  }
  return std::move(entry);
}

std::optional<Entry> HistoryReader::find(const std::string& job) {
  return with_spans(read_entries(database_.query(
      select_jobs("jobs_by_id", concat("job = ?1", kHasEnded, "ORDER BY started DESC LIMIT 1")),
      job)));
}

std::optional<Entry> HistoryReader::find(int64_t number) {
  return with_spans(
      read_entries(database_.query(select_jobs("", concat("number = ?1", kHasEnded)), number)));
}

std::vector<Entry> HistoryReader::usual_for(const Entry& entry) {
  const Series series{database_.integer("SELECT id FROM series WHERE circuit = ?1 AND device = ?2",
                                        entry.circuit, entry.device)};
  std::vector<Entry> usual = entries(series, {.to = entry.started}, kUsualJobs, End::kLatest);
  if (!usual.empty()) return usual;
  return entries(series, {.from = entry.started + microseconds(1)}, kUsualJobs, End::kEarliest);
}

std::vector<Series> HistoryReader::all_series() {
  std::vector<Series> all;
  Rows rows = database_.query(
      "SELECT id, circuit, device FROM series "
      "WHERE EXISTS (SELECT 1 FROM jobs WHERE jobs.series = series.id) ORDER BY circuit, device");
  while (rows.next()) all.push_back({rows.integer(0), rows.text(1), rows.text(2)});
  return all;
}

std::vector<Point> HistoryReader::points(const Series& series, Period period, size_t limit,
                                         End end) {
  std::vector<Point> found;
  Rows rows = database_.query(concat("SELECT started, working_seconds, setup FROM jobs WHERE ",
                                     kInSeries, order_from(end), " LIMIT ?4"),
                              series.id, period.from, period.to, limit);
  while (rows.next()) found.push_back({rows.time(0), rows.real(1), rows.integer(2)});
  if (end == End::kLatest) std::ranges::reverse(found);
  return found;
}

std::vector<Entry> HistoryReader::entries(const Series& series, Period period, size_t limit,
                                          End end, const std::string& build) {
  std::string setups;  // numbers only
  if (!build.empty()) {
    std::vector<int64_t> ids;
    for (Rows rows = database_.query("SELECT id, lines FROM setups"); rows.next();) {
      if (setup_from(rows.text(1))["build"].find(build) == std::string::npos) continue;
      ids.push_back(rows.integer(0));
    }
    setups = "AND setup IN (" + absl::StrJoin(ids, ",") + ")";
  }
  std::vector<Entry> found = read_entries(
      database_.query(select_jobs("", concat(kInSeries, setups, order_from(end), " LIMIT ?4")),
                      series.id, period.from, period.to, limit));
  if (end == End::kLatest) std::ranges::reverse(found);
  return found;
}

std::vector<Entry> HistoryReader::slow_entries(const Series& series, Period period, size_t limit) {
  return read_entries(database_.query(
      select_jobs("slow_jobs", concat(kInSeries, "AND slow ORDER BY started DESC LIMIT ?4")),
      series.id, period.from, period.to, limit));
}

WallTime HistoryReader::level_start(const Series& series, WallTime time) {
  Rows row = database_.query(
      "SELECT since FROM shifts WHERE series = ?1 AND since < ?2 ORDER BY since DESC LIMIT 1",
      series.id, time);
  return row.next() ? row.time(0) : WallTime::min();
}

std::optional<WallTime> HistoryReader::last_with_other_setup(const Series& series, WallTime time,
                                                             int64_t setup) {
  Rows row = database_.query(
      "SELECT started FROM jobs WHERE series = ?1 AND started < ?2 AND setup != ?3 "
      "ORDER BY started DESC LIMIT 1",
      series.id, time, setup);
  return row.next() ? std::optional(row.time(0)) : std::nullopt;
}

std::vector<Regression> HistoryReader::regressions(Period period) {
  std::vector<Regression> found;
  Rows rows = database_.query(
      "SELECT circuit, device, since, ended, before_seconds, after_seconds, noise_seconds, phase, "
      "phase_seconds, changed_from, changed_to FROM shifts JOIN series ON series.id = series "
      "WHERE is_regression AND since >= ?1 AND since < ?2 ORDER BY since DESC LIMIT 100",
      period.from, period.to);
  while (rows.next()) {
    found.push_back({rows.text(0),
                     rows.text(1),
                     rows.time(2),
                     rows.integer(3) != 0 ? std::optional(rows.time(3)) : std::nullopt,
                     {rows.real(4), rows.real(5), rows.real(6)},
                     rows.text(7),
                     rows.real(8),
                     changes_between(setup_from(rows.text(9)), setup_from(rows.text(10)))});
  }
  return found;
}

std::vector<SetupChange> HistoryReader::setup_changes(Period period) {
  std::vector<SetupChange> found;
  Rows rows = database_.query(
      "SELECT at, earlier, setup FROM "
      "(SELECT at, setup, lag(setup) OVER (ORDER BY at) AS earlier FROM setup_changes) "
      "WHERE earlier IS NOT NULL AND at >= ?1 AND at < ?2 ORDER BY at DESC LIMIT 100",
      period.from, period.to);
  while (rows.next()) {
    found.push_back(
        {rows.time(0), changes_between(setup_of(rows.integer(1)), setup_of(rows.integer(2)))});
  }
  return found;
}

}  // namespace filprove::telemetry
