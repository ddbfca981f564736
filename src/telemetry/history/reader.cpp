#include "telemetry/history/reader.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <sqlite3.h>

#include <algorithm>
#include <clocale>
#include <cwchar>
#include <cwctype>

#include "base/text.h"
#include "telemetry/history/database.h"

namespace filprove::telemetry {
namespace {

using std::chrono::microseconds;

constexpr size_t kUsualJobs = 50;
constexpr std::string_view kInSeries = "series = ?1 AND started >= ?2 AND started < ?3 ";

std::string_view order_from(HistoryReader::End end) {
  return end == HistoryReader::End::kLatest ? " ORDER BY started DESC" : " ORDER BY started";
}

bool is_ascii(std::string_view text) { return std::ranges::all_of(text, absl::ascii_isascii); }

// The letters of UTF-8 text, in lower case. A byte that is not UTF-8 stands for itself.
std::wstring folded(std::string_view text) {
  static auto* const utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  auto* const usual = uselocale(utf8);
  std::wstring letters;
  while (!text.empty()) {
    std::mbstate_t state{};
    wchar_t letter = static_cast<unsigned char>(text.front());
    const size_t size = std::mbrtowc(&letter, text.data(), text.size(), &state);
    letters += static_cast<wchar_t>(std::towlower(letter));
    text.remove_prefix(size == 0 || size > text.size() ? 1 : size);
  }
  uselocale(usual);
  return letters;
}

std::string_view bytes_of(sqlite3_value* value) {
  const auto* bytes = static_cast<const char*>(sqlite3_value_blob(value));
  return {bytes, bytes + sqlite3_value_bytes(value)};
}

// Whether the first argument is within another in any case.
// Unlike LIKE it has no wildcards, and knows the cases of all alphabets.
void is_within(sqlite3_context* context, int count, sqlite3_value** arguments) {
  const std::string_view wanted = bytes_of(arguments[0]);
  const bool is_plain = is_ascii(wanted);
  const auto lower = [](char letter) { return absl::ascii_tolower(letter); };
  const auto has_it = [&](sqlite3_value* value) {
    const std::string_view text = bytes_of(value);
    if (is_plain) return !std::ranges::search(text, wanted, {}, lower, lower).empty();
    return !is_ascii(text) && folded(text).find(folded(wanted)) != std::wstring::npos;
  };
  sqlite3_result_int(context, std::any_of(arguments + 1, arguments + count, has_it) ? 1 : 0);
}

// Gives `use` the index, the condition and the values ?1 to ?9 that find a filter's jobs. ?6 is the
// filter's text as it was given.
template <class Use>
auto with_condition(const JobFilter& filter, const Use& use) {
  std::string where = concat("started >= ?1 AND started < ?2 AND ", kHasEnded);
  const auto require = [&](bool is_given, const char* condition) {
    if (is_given) where += concat(" AND ", condition);
  };
  require(!filter.outcome.empty(), "outcome = ?3");
  require(!filter.circuit.empty(), "(circuit = ?4 OR (circuit = '' AND ?4 GLOB kind || '-*'))");
  require(!filter.kind.empty(), "iif(circuit = '', kind = ?7, circuit GLOB ?7 || '-*')");
  require(filter.only_slow, "slow");
  require(!filter.text.empty(), "is_within(?6, job, reason)");
  require(filter.miner.has_value(), "(SELECT miner FROM origins WHERE origins.job = number) = ?8");
  require(filter.sector.has_value(),
          "number IN (SELECT origins.job FROM origins WHERE first_sector <= ?9 AND last_sector >= "
          "?9 AND instr(sectors, ',' || ?9 || ','))");
  where += " AND seconds >= ?5 AND (1 OR ?9)";  // a statement takes values up to its last one
  return use(filter.sector ? "NOT INDEXED" : "INDEXED BY jobs_by_time", where, filter.period.from,
             filter.period.to, filter.outcome, filter.circuit, filter.least_seconds, filter.text,
             filter.kind, filter.miner, filter.sector);
}

std::vector<uint64_t> sectors_in(const std::string& text) {
  std::vector<uint64_t> sectors;
  for (const std::string_view digits : absl::StrSplit(text, ',', absl::SkipEmpty())) {
    sectors.push_back(whole_number<int64_t>(digits).value_or(0));
  }
  return sectors;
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
    : HistoryReader(state_folder, Access::kRead) {}

HistoryReader::HistoryReader(const std::filesystem::path& state_folder, Access access)
    : database_(std::make_unique<Database>(state_folder, access)) {
  database_->connection().createFunction("is_within", 3, true, nullptr, is_within);
}

HistoryReader::~HistoryReader() = default;

const Setup& HistoryReader::setup_of(int64_t id) {
  if (!setups_.contains(id)) {
    auto row = database_->query("SELECT lines FROM setups WHERE id = ?1", id);
    setups_[id] = row.executeStep() ? setup_from(row.getColumn(0).getString()) : Setup();
  }
  return setups_[id];
}

template <class... Values>
std::vector<Entry> HistoryReader::select(std::string_view index, std::string_view rest,
                                         const Values&... values) {
  auto rows = database_->query(
      concat("SELECT found.*, caller, miner, sectors, allowed_seconds, is_estimate FROM (SELECT "
             "number, job, kind, circuit, priority, outcome, fault, reason, started, seconds, "
             "working_seconds, cold, slow, device, phases, conditions, setup FROM jobs ",
             index, " WHERE ", rest,
             ") AS found LEFT JOIN origins ON origins.job = number "
             "ORDER BY started DESC, number DESC"),
      values...);
  const auto text = [&](int column) { return rows.getColumn(column).getString(); };
  const auto integer = [&](int column) { return rows.getColumn(column).getInt64(); };
  const auto real = [&](int column) { return rows.getColumn(column).getDouble(); };
  std::vector<Entry> found;
  while (rows.executeStep()) {
    found.push_back(
        {.number = integer(0),
         .job = text(1),
         .kind = text(2),
         .circuit = text(3),
         .priority = text(4),
         .outcome = text(5),
         .fault = text(6),
         .reason = text(7),
         .started = time_in(rows.getColumn(8)),
         .seconds = real(9),
         .working_seconds = real(10),
         .cold = integer(11) != 0,
         .slow = integer(12) != 0,
         .device = text(13),
         .phases = numbers_from(text(14)),
         .conditions = numbers_from(text(15)),
         .setup = setup_of(integer(16)),
         .caller = text(17),
         .miner = static_cast<uint64_t>(integer(18)),
         .sectors = sectors_in(text(19)),
         .allowed_seconds = rows.isColumnNull(20) ? std::nullopt : std::optional(real(20)),
         .deadline_is_estimate = integer(21) != 0});
  }
  return found;
}

std::vector<Entry> HistoryReader::list(const JobFilter& filter) {
  return with_condition(filter, [&](const char* index, const std::string& where,
                                    const auto&... values) {
    constexpr std::string_view kPage = " ORDER BY started DESC LIMIT ?10 OFFSET ?11";
    if (filter.text.empty()) {
      return select(index, concat(where, kPage), values..., filter.limit, filter.offset);
    }
    const std::string exact = where + " AND job = ?6";
    const size_t exact_count =
        database_->run("SELECT count(*) FROM jobs INDEXED BY jobs_by_id WHERE " + exact, values...);
    std::vector<Entry> found = select("INDEXED BY jobs_by_id", concat(exact, kPage), values...,
                                      filter.limit, filter.offset);
    std::ranges::move(
        select(index, concat(where, " AND job != ?6", kPage), values...,
               filter.limit - found.size(), filter.offset - std::min(filter.offset, exact_count)),
        std::back_inserter(found));
    return found;
  });
}

uint64_t HistoryReader::count(const JobFilter& filter) {
  return with_condition(filter, [&](const char* index, const std::string& where,
                                    const auto&... values) {
    return database_->run(concat("SELECT count(*) FROM jobs ", index, " WHERE ", where), values...);
  });
}

std::optional<Entry> HistoryReader::with_spans(std::vector<Entry> found) {
  if (found.empty()) return std::nullopt;
  Entry& entry = found.front();
  auto rows = database_->query(
      "SELECT phase, part, start, duration, bytes, device FROM spans WHERE job = ?1 "
      "ORDER BY position",
      entry.number);
  while (rows.executeStep()) {
    const auto* const name = std::ranges::find(kPhaseNames, rows.getColumn(0).getString());
    if (name == kPhaseNames.end()) continue;
    const Span span{static_cast<Phase>(name - kPhaseNames.begin()),
                    static_cast<int>(rows.getColumn(1).getInt64()),
                    Clock::time_point(microseconds(rows.getColumn(2).getInt64())),
                    microseconds(rows.getColumn(3).getInt64()),
                    static_cast<uint64_t>(rows.getColumn(4).getInt64())};
    entry.spans.push_back({span, entry.job, rows.getColumn(5).getString()});
  }
  return std::move(entry);
}

std::optional<Entry> HistoryReader::find(const std::string& job) {
  return with_spans(select("INDEXED BY jobs_by_id",
                           concat("job = ?1 AND ", kHasEnded, " ORDER BY started DESC LIMIT 1"),
                           job));
}

// A refused call may have come and gone with the id of a job that was under way.
std::optional<Entry> HistoryReader::find(const std::string& job, WallTime time) {
  return find(database_->run(
      "SELECT number FROM jobs INDEXED BY jobs_by_id WHERE job = ?1 AND started <= ?2 "
      "ORDER BY phases != '' OR outcome IN ('failed', 'interrupted') DESC, started DESC LIMIT 1",
      job, time));
}

std::optional<Entry> HistoryReader::find(int64_t number) {
  return with_spans(select("", concat("number = ?1 AND ", kHasEnded), number));
}

std::vector<Entry> HistoryReader::usual_for(const Entry& entry) {
  const Series series{database_->run("SELECT id FROM series WHERE circuit = ?1 AND device = ?2",
                                     entry.circuit, entry.device)};
  std::vector<Entry> usual = entries(series, {.to = entry.started}, kUsualJobs, End::kLatest);
  if (!usual.empty()) return usual;
  return entries(series, {.from = entry.started + microseconds(1)}, kUsualJobs, End::kEarliest);
}

std::vector<Series> HistoryReader::all_series() {
  std::vector<Series> all;
  auto rows = database_->query(
      "SELECT id, circuit, device FROM series "
      "WHERE EXISTS (SELECT 1 FROM jobs WHERE jobs.series = series.id) ORDER BY circuit, device");
  while (rows.executeStep())
    all.push_back({rows.getColumn(0).getInt64(), rows.getColumn(1).getString(),
                   rows.getColumn(2).getString()});
  return all;
}

std::vector<Point> HistoryReader::points(const Series& series, Period period, size_t limit,
                                         End end) {
  std::vector<Point> found;
  auto rows = database_->query(concat("SELECT started, working_seconds, setup FROM jobs WHERE ",
                                      kInSeries, order_from(end), " LIMIT ?4"),
                               series.id, period.from, period.to, limit);
  while (rows.executeStep())
    found.push_back(
        {time_in(rows.getColumn(0)), rows.getColumn(1).getDouble(), rows.getColumn(2).getInt64()});
  if (end == End::kLatest) std::ranges::reverse(found);
  return found;
}

std::vector<Entry> HistoryReader::entries(const Series& series, Period period, size_t limit,
                                          End end, const std::string& build) {
  std::string setups;  // numbers only
  if (!build.empty()) {
    std::vector<int64_t> ids;
    for (auto rows = database_->query("SELECT id, lines FROM setups"); rows.executeStep();) {
      if (setup_from(rows.getColumn(1).getString())["build"].find(build) == std::string::npos)
        continue;
      ids.push_back(rows.getColumn(0).getInt64());
    }
    setups = "AND setup IN (" + absl::StrJoin(ids, ",") + ")";
  }
  std::vector<Entry> found = select("", concat(kInSeries, setups, order_from(end), " LIMIT ?4"),
                                    series.id, period.from, period.to, limit);
  std::ranges::reverse(found);
  return found;
}

std::vector<Entry> HistoryReader::slow_entries(const Series& series, Period period, size_t limit) {
  return select("INDEXED BY slow_jobs",
                concat(kInSeries, "AND slow ORDER BY started DESC LIMIT ?4"), series.id,
                period.from, period.to, limit);
}

WallTime HistoryReader::level_start(const Series& series, WallTime time) {
  auto row = database_->query(
      "SELECT since FROM shifts WHERE series = ?1 AND since < ?2 ORDER BY since DESC LIMIT 1",
      series.id, time);
  return row.executeStep() ? time_in(row.getColumn(0)) : WallTime::min();
}

std::optional<WallTime> HistoryReader::last_with_other_setup(const Series& series, WallTime time,
                                                             int64_t setup) {
  auto row = database_->query(
      "SELECT started FROM jobs WHERE series = ?1 AND started < ?2 AND setup != ?3 "
      "ORDER BY started DESC LIMIT 1",
      series.id, time, setup);
  return row.executeStep() ? std::optional(time_in(row.getColumn(0))) : std::nullopt;
}

std::vector<Regression> HistoryReader::regressions(Period period) {
  std::vector<Regression> found;
  auto rows = database_->query(
      "SELECT circuit, device, since, ended, before_seconds, after_seconds, noise_seconds, phase, "
      "phase_seconds, changed_from, changed_to FROM shifts JOIN series ON series.id = series "
      "WHERE is_regression AND since >= ?1 AND since < ?2 ORDER BY since DESC LIMIT 100",
      period.from, period.to);
  while (rows.executeStep()) {
    found.push_back({rows.getColumn(0).getString(),
                     rows.getColumn(1).getString(),
                     time_in(rows.getColumn(2)),
                     rows.getColumn(3).getInt64() != 0 ? std::optional(time_in(rows.getColumn(3)))
                                                       : std::nullopt,
                     {rows.getColumn(4).getDouble(), rows.getColumn(5).getDouble(),
                      rows.getColumn(6).getDouble()},
                     rows.getColumn(7).getString(),
                     rows.getColumn(8).getDouble(),
                     changes_between(setup_from(rows.getColumn(9).getString()),
                                     setup_from(rows.getColumn(10).getString()))});
  }
  return found;
}

std::vector<SetupChange> HistoryReader::setup_changes(Period period) {
  std::vector<SetupChange> found;
  auto rows = database_->query(
      "SELECT at, earlier, setup FROM "
      "(SELECT at, setup, lag(setup) OVER (ORDER BY at) AS earlier FROM setup_changes) "
      "WHERE earlier IS NOT NULL AND at >= ?1 AND at < ?2 ORDER BY at DESC LIMIT 100",
      period.from, period.to);
  while (rows.executeStep()) {
    found.push_back(
        {time_in(rows.getColumn(0)), changes_between(setup_of(rows.getColumn(1).getInt64()),
                                                     setup_of(rows.getColumn(2).getInt64()))});
  }
  return found;
}

}  // namespace filprove::telemetry
