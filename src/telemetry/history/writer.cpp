#include "telemetry/history/writer.h"

#include <algorithm>
#include <utility>

namespace filprove::telemetry {
namespace {

using std::chrono::microseconds;

// A transaction holds up the other daemon of a handover, so each removes only so many.
constexpr int kMaxPrunedJobs = 500;

bool rose(const char* name, const Numbers& before, const Numbers& after) {
  return before.contains(name) && after.contains(name) && after.at(name) > before.at(name);
}

// Jobs slow each other down on the host and on the card. That is queueing, and no regression.
bool is_only_load(std::span<const Entry> before, std::span<const Entry> after) {
  const Numbers from = medians(before, &Entry::conditions);
  const Numbers to = medians(after, &Entry::conditions);
  return rose(condition::kOtherJobs, from, to) && !rose(condition::kOtherPrograms, from, to) &&
         before.back().setup == after.front().setup;
}

}  // namespace

HistoryWriter::HistoryWriter(const std::filesystem::path& state_folder, const Setup& setup,
                             WallTime run)
    : HistoryReader(state_folder, Database::Access::kWrite), run_(run) {
  Transaction transaction(database());
  const std::string lines = to_lines(setup);
  database().run("INSERT OR IGNORE INTO setups(lines) VALUES (?1)", lines);
  setup_ = database().integer("SELECT id FROM setups WHERE lines = ?1", lines);
  if (setup_ != database().integer("SELECT setup FROM setup_changes ORDER BY at DESC LIMIT 1")) {
    database().run("INSERT OR IGNORE INTO setup_changes VALUES (?1, ?2)", run_, setup_);
  }
  transaction.commit();
}

Series HistoryWriter::series_of(const Entry& entry) {
  database().run("INSERT OR IGNORE INTO series(circuit, device) VALUES (?1, ?2)", entry.circuit,
                 entry.device);
  return {database().integer("SELECT id FROM series WHERE circuit = ?1 AND device = ?2",
                             entry.circuit, entry.device),
          entry.circuit, entry.device};
}

void HistoryWriter::insert(Entry& entry, std::optional<int64_t> series) {
  const int64_t number_at_start = database().integer(
      "SELECT number FROM jobs INDEXED BY jobs_by_id "
      "WHERE job = ?1 AND started = ?2 AND run = ?3 AND outcome = 'interrupted'",
      entry.job, entry.started, run_);
  database().run("DELETE FROM jobs WHERE number = ?1", number_at_start);
  database().run(
      "INSERT INTO jobs VALUES "
      "(nullif(?19, 0), ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, "
      "?13, ?14, ?15, ?16, ?17, ?18)",
      entry.job, entry.kind, entry.circuit, entry.priority, entry.outcome, entry.fault,
      entry.reason, entry.started, entry.seconds, entry.working_seconds, entry.cold, entry.slow,
      entry.device, to_lines(entry.phases), to_lines(entry.conditions), setup_, run_, series,
      number_at_start);
  entry.number = database().integer("SELECT last_insert_rowid()");
  int position = 0;
  for (const JobSpan& span : entry.spans) {
    database().run("INSERT INTO spans VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)", entry.number,
                   position++, phase_name(span.phase), span.device, span.partition,
                   span.start.time_since_epoch() / microseconds(1), span.duration / microseconds(1),
                   span.bytes);
  }
}

std::vector<Regression> HistoryWriter::add(std::span<Entry> entries) {
  std::vector<Regression> found;
  std::map<int64_t, std::vector<Point>> levels;  // each series since its last shift
  Transaction transaction(database());
  for (Entry& entry : entries) {
    if (!entry.comparable()) {
      insert(entry, std::nullopt);
      continue;
    }
    const Series series = series_of(entry);
    const auto [slot, is_new] = levels.try_emplace(series.id);
    std::vector<Point>& level = slot->second;
    if (is_new) level = points(series, {.from = level_start(series)}, kShiftWindow, End::kLatest);
    entry.slow = is_unusually_slow(entry.working_seconds, level);
    insert(entry, series.id);

    level.insert(std::ranges::upper_bound(level, entry.started, {}, &Point::started),
                 {entry.started, entry.working_seconds, setup_});
    if (level.size() > kShiftWindow) level.erase(level.begin());
    if (const std::optional<size_t> split = find_shift(level)) {
      if (auto regression = note_shift(series, level, *split)) found.push_back(*regression);
      level.erase(level.begin(), level.begin() + static_cast<ptrdiff_t>(*split));
    }
  }
  transaction.commit();
  return found;
}

std::optional<Regression> HistoryWriter::note_shift(const Series& series,
                                                    std::span<const Point> level, size_t split) {
  const WallTime since = level[split].started;
  const auto before = entries(series, {level.front().started, since}, kShiftWindow, End::kLatest);
  const auto after = entries(series, {.from = since}, kShiftWindow, End::kEarliest);
  if (before.empty() || after.empty()) return std::nullopt;

  // The times come from the whole level, but what changed is what differs from just before.
  const size_t recent = std::min(before.size(), after.size());
  const Comparison times = difference_between(before, after, kMinShift).times;
  const auto just_before = std::span(before).last(recent);
  const PhaseChange* phase = times.largest();
  const Regression shift{series.circuit,
                         series.device,
                         since,
                         std::nullopt,
                         times.total,
                         phase != nullptr ? phase->phase : "",
                         phase != nullptr ? phase->change.difference() : 0,
                         changes_between(just_before, after)};
  const bool is_regression = times.total.difference() > 0 && !is_only_load(just_before, after);

  // A regression is over once three quarters of it are gone.
  database().run(
      "UPDATE shifts SET ended = ?2 WHERE series = ?1 AND is_regression AND ended IS NULL "
      "AND ?3 <= before_seconds + (after_seconds - before_seconds) / 4",
      series.id, since, times.total.after);
  Setup from;
  Setup to;
  for (const Changed& change : shift.changes) {
    from[change.name] = change.before;
    to[change.name] = change.after;
  }
  database().run(
      "INSERT OR REPLACE INTO shifts VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, NULL)",
      series.id, since, is_regression, times.total.before, times.total.after,
      times.total.noise.value_or(0), shift.phase, shift.phase_seconds, to_lines(from),
      to_lines(to));
  return is_regression ? std::optional(shift) : std::nullopt;
}

bool HistoryWriter::prune(const HistorySettings& settings, WallTime now) {
  const WallTime oldest = now - settings.max_age;
  const auto has_old_jobs = [&] {
    return database().integer("SELECT 1 FROM jobs WHERE started < ?1", oldest) != 0;
  };
  const auto is_too_large = [&] {
    const int64_t pages =
        database().integer("PRAGMA page_count") - database().integer("PRAGMA freelist_count");
    return std::cmp_greater(pages * database().integer("PRAGMA page_size"), settings.max_bytes) &&
           database().integer("SELECT 1 FROM jobs") != 0;
  };
  if (!has_old_jobs() && !is_too_large()) return false;

  Transaction transaction(database());
  const auto remove_oldest = [&](WallTime before, int count) {
    database().run(
        "DELETE FROM jobs WHERE number IN "
        "(SELECT number FROM jobs WHERE started < ?1 ORDER BY started LIMIT ?2)",
        before, count);
  };
  remove_oldest(oldest, kMaxPrunedJobs);
  constexpr int kStep = 10;
  for (int removed = 0; removed < kMaxPrunedJobs && is_too_large(); removed += kStep) {
    remove_oldest(WallTime::max(), kStep);
  }
  database().run("DELETE FROM shifts WHERE since < ?1", oldest);
  // The last change before the limit stays, as what the next one changed from.
  database().run(
      "DELETE FROM setup_changes WHERE at < (SELECT max(at) FROM setup_changes WHERE at < ?1)",
      oldest);
  database().run("PRAGMA incremental_vacuum");
  transaction.commit();
  return has_old_jobs() || is_too_large();
}

}  // namespace filprove::telemetry
