#include "telemetry/history/writer.h"

#include <absl/strings/str_join.h>
#include <sqlite3.h>

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "telemetry/history/database.h"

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
    : HistoryReader(state_folder, Access::kWrite), run_(run) {
  auto transaction = database().transaction();
  const std::string lines = to_lines(setup);
  database().run("INSERT OR IGNORE INTO setups(lines) VALUES (?1)", lines);
  setup_ = database().run("SELECT id FROM setups WHERE lines = ?1", lines);
  if (setup_ != database().run("SELECT setup FROM setup_changes ORDER BY at DESC LIMIT 1")) {
    database().run("INSERT OR IGNORE INTO setup_changes VALUES (?1, ?2)", run_, setup_);
  }
  transaction.commit();
}

Series HistoryWriter::series_of(const Entry& entry) {
  database().run("INSERT OR IGNORE INTO series(circuit, device) VALUES (?1, ?2)", entry.circuit,
                 entry.device);
  return {database().run("SELECT id FROM series WHERE circuit = ?1 AND device = ?2", entry.circuit,
                         entry.device),
          entry.circuit, entry.device};
}

void HistoryWriter::insert(Entry& entry, std::optional<int64_t> series) {
  const int64_t number_at_start = database().run(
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
  entry.number = database().connection().getLastInsertRowid();
  insert_details(entry);
  int position = 0;
  for (const JobSpan& span : entry.spans) {
    database().run("INSERT INTO spans VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)", entry.number,
                   position++, std::string(phase_name(span.phase)), span.device, span.partition,
                   span.start.time_since_epoch() / microseconds(1), span.duration / microseconds(1),
                   span.bytes);
  }
}

void HistoryWriter::insert_details(const Entry& entry) {
  const std::vector<int64_t> sectors(entry.sectors.begin(), entry.sectors.end());
  std::optional<int64_t> first;
  std::optional<int64_t> last;
  if (!sectors.empty()) {
    first = std::ranges::min(sectors);
    last = std::ranges::max(sectors);
  }
  database().run("INSERT INTO origins VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)", entry.number,
                 entry.caller, entry.miner, entry.allowed_seconds, entry.deadline_is_estimate,
                 first, last, ',' + absl::StrJoin(sectors, ",") + ',');
  if (entry.is_post()) {
    const bool has_margin = entry.outcome == "done" || entry.outcome == "timed_out";
    database().run("INSERT INTO posts VALUES (?1, ?2, ?3, ?4, ?5)", entry.number, entry.work(),
                   entry.started, has_margin ? entry.margin() : std::nullopt,
                   entry.outcome == kInterrupted);
  }
  for (const auto& [device, time] : card_seconds(entry.spans)) {
    database().run("INSERT INTO card_times VALUES (?1, ?2, ?3, ?4, ?5)", entry.started,
                   entry.number, device, entry.work(), time);
  }
}

std::vector<Entry> HistoryWriter::take_interrupted_posts() {
  const auto next = [&] {
    return database().run(
        "SELECT number FROM posts INDEXED BY open_posts CROSS JOIN jobs ON number = posts.job "
        "WHERE is_open AND run != ?1 AND NOT is_running(run)",
        run_);
  };
  if (next() == 0) return {};
  std::vector<Entry> posts;
  auto transaction = database().transaction();
  while (const int64_t number = next()) {
    if (std::optional<Entry> post = find(number)) posts.push_back(std::move(*post));
    database().run("UPDATE posts SET is_open = 0 WHERE job = ?1", number);
  }
  transaction.commit();
  return posts;
}

std::vector<Regression> HistoryWriter::add(std::span<Entry> entries) {
  std::vector<Regression> found;
  std::map<int64_t, std::vector<Point>> levels;  // each series since its last shift
  auto transaction = database().transaction();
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

bool HistoryWriter::prune(WallTime oldest, uint64_t max_bytes) {
  const auto has_old_jobs = [&] {
    return database().run("SELECT 1 FROM jobs WHERE started < ?1", oldest) != 0;
  };
  const auto is_too_large = [&] {
    const int64_t pages =
        database().run("PRAGMA page_count") - database().run("PRAGMA freelist_count");
    return std::cmp_greater(pages * database().run("PRAGMA page_size"), max_bytes) &&
           database().run("SELECT 1 FROM jobs") != 0;
  };
  if (!has_old_jobs() && !is_too_large()) return false;

  auto transaction = database().transaction();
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
  database().connection().exec("PRAGMA incremental_vacuum");
  transaction.commit();
  return has_old_jobs() || is_too_large();
}

HistoryStore::HistoryStore(std::filesystem::path state_folder, Setup setup, WallTime start)
    : folder_(std::move(state_folder)), setup_(std::move(setup)), run_(start) {}

HistoryStore::~HistoryStore() = default;

void HistoryStore::with_writer(const std::function<void(HistoryWriter&)>& work) {
  for (bool is_retry = false;; is_retry = true) {
    try {
      work(open());
      return;
    } catch (const SQLite::Exception& error) {
      const int code = error.getErrorCode();
      // The other daemon of a handover may have replaced the file already.
      const bool moved = writer_ && writer_->database().has_moved();
      writer_.reset();
      if (is_retry || (code != SQLITE_CORRUPT && code != SQLITE_NOTADB)) {
        fail(code == SQLITE_BUSY ? Fault::kResource : Fault::kMachine, error.what());
      }
      if (!moved) set_aside(error.what());
    }
  }
}

HistoryWriter& HistoryStore::open() {
  const std::filesystem::path file = history_file(folder_);
  std::error_code error;
  // One that was emptied to free the disk is begun again, like one that was removed.
  if (writer_ && file_size(file, error) == 0) remove(file, error);
  if (writer_ && !writer_->database().has_moved() && !writer_->database().has_lost_pages()) {
    return *writer_;
  }
  writer_.reset();
  if (create_directories(folder_, error)) permissions(folder_, std::filesystem::perms::owner_all);
  if (error) fail(Fault::kMachine, "cannot create its folder: ", error.message());
  // A database that was removed leaves the index of its log, which may still be mapped.
  if (locks_ && !exists(file, error) && !error) {
    for (const char* suffix : {"-wal", "-shm"}) remove(history_file(folder_) += suffix, error);
  }
  locks_.reset();
  locks_ = std::make_unique<RunLocks>(folder_, Access::kWrite);
  run_ = locks_->claim(run_);
  writer_ = std::make_unique<HistoryWriter>(folder_, setup_, run_);
  return *writer_;
}

void HistoryStore::set_aside(std::string_view damage) {
  const std::string file = history_file(folder_);
  std::error_code missing;
  std::filesystem::rename(file + "-wal", file + ".damaged-wal", missing);
  std::filesystem::remove(file + "-shm", missing);
  std::filesystem::rename(file, file + ".damaged");
  log_warn("the history is damaged, so a new one is begun",
           {{"reason", damage}, {"kept_as", file + ".damaged"}});
}

}  // namespace filprove::telemetry
