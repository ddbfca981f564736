#include "telemetry/history/schema.h"

#include <fcntl.h>

#include <charconv>
#include <cmath>
#include <format>

#include "base/text.h"

namespace filprove::telemetry {
namespace {

constexpr int kApplicationId = 0x46505256;  // "FPRV"

// Times are microseconds since 1970, and a span's are microseconds since its job's start.
constexpr const char* kTables = R"(
CREATE TABLE setups(id INTEGER PRIMARY KEY, lines TEXT NOT NULL UNIQUE);
-- When a daemon started with another setup than the one before it.
CREATE TABLE setup_changes(at INTEGER PRIMARY KEY, setup INTEGER NOT NULL);
CREATE TABLE series(
  id INTEGER PRIMARY KEY, circuit TEXT NOT NULL, device TEXT NOT NULL, UNIQUE(circuit, device));

-- A job is written as interrupted when it is accepted, and again when it ends.
-- Only comparable jobs belong to a series.
CREATE TABLE jobs(
  number INTEGER PRIMARY KEY AUTOINCREMENT, job TEXT NOT NULL, kind TEXT NOT NULL,
  circuit TEXT NOT NULL, priority TEXT NOT NULL, outcome TEXT NOT NULL, fault TEXT NOT NULL,
  reason TEXT NOT NULL, started INTEGER NOT NULL, seconds REAL NOT NULL,
  working_seconds REAL NOT NULL, cold INTEGER NOT NULL, slow INTEGER NOT NULL,
  device TEXT NOT NULL, phases TEXT NOT NULL, conditions TEXT NOT NULL, setup INTEGER NOT NULL,
  run INTEGER NOT NULL, series INTEGER);
-- It holds all that lists filter by, so that a search never reads the wide rows.
CREATE INDEX jobs_by_time ON jobs(started, outcome, circuit, slow, seconds, job, reason);
CREATE INDEX jobs_by_id ON jobs(job, started);
CREATE INDEX jobs_by_series ON jobs(series, started, working_seconds, setup)
  WHERE series IS NOT NULL;
CREATE INDEX slow_jobs ON jobs(series, started) WHERE slow;

CREATE TABLE spans(
  job INTEGER NOT NULL, position INTEGER NOT NULL, phase TEXT NOT NULL, device TEXT NOT NULL,
  part INTEGER NOT NULL, start INTEGER NOT NULL, duration INTEGER NOT NULL, bytes INTEGER NOT NULL,
  PRIMARY KEY(job, position)) WITHOUT ROWID;
CREATE TRIGGER spans_go_with_their_job AFTER DELETE ON jobs
  BEGIN DELETE FROM spans WHERE job = old.number; END;

-- Where a series moved to another level, up or down. `since` is the start of its first job there.
CREATE TABLE shifts(
  series INTEGER NOT NULL, since INTEGER NOT NULL, is_regression INTEGER NOT NULL,
  before_seconds REAL NOT NULL, after_seconds REAL NOT NULL, noise_seconds REAL NOT NULL,
  phase TEXT NOT NULL, phase_seconds REAL NOT NULL, changed_from TEXT NOT NULL,
  changed_to TEXT NOT NULL, ended INTEGER, PRIMARY KEY(series, since));
)";

struct flock byte_of(WallTime run) {
  return {.l_type = F_WRLCK,
          .l_whence = SEEK_SET,
          .l_start = run.time_since_epoch().count(),
          .l_len = 1};
}

}  // namespace

bool has_schema(Database& database) {
  Rows header = database.query(
      "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) "
      "FROM pragma_application_id, pragma_user_version");
  header.next();
  const int64_t version = header.integer(1);
  if (version == 0 && header.integer(2) == 0) return false;
  if (header.integer(0) != kApplicationId)
    fail(Fault::kMachine, "it is another program's database");
  if (version != kSchemaVersion) {
    fail(Fault::kMachine, "its format is version ", version, ", and this release knows version ",
         kSchemaVersion);
  }
  return true;
}

void prepare_for_writing(Database& database) {
  if (!has_schema(database)) {
    database.script("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL");
    Transaction transaction(database);
    if (!has_schema(database)) {  // another daemon may have been quicker
      database.script(kTables);
      database.script(std::format("PRAGMA application_id = {}; PRAGMA user_version = {}",
                                  kApplicationId, kSchemaVersion)
                          .c_str());
    }
    transaction.commit();
  }
  // A commit survives the death of the process. A power cut may lose the last ones, never the file.
  database.script("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 4194304");
}

std::string to_lines(const Setup& setup) {
  std::string lines;
  for (const auto& [name, value] : setup) lines += name + '=' + printable(value) + '\n';
  return lines;
}

std::string to_lines(const Numbers& numbers) {
  std::string lines;
  for (const auto& [name, value] : numbers) {
    lines += std::format("{}={}\n", name, std::round(value * 1e6) / 1e6);
  }
  return lines;
}

Setup setup_from(std::string_view lines) {
  Setup setup;
  while (!lines.empty()) {
    const std::string_view line = lines.substr(0, lines.find('\n'));
    lines.remove_prefix(std::min(line.size() + 1, lines.size()));
    const size_t equals = line.find('=');
    if (equals != line.npos) setup.emplace(line.substr(0, equals), line.substr(equals + 1));
  }
  return setup;
}

Numbers numbers_from(std::string_view lines) {
  Numbers numbers;
  for (const auto& [name, text] : setup_from(lines)) {
    double value = 0;
    std::from_chars(text.data(), text.data() + text.size(), value);
    if (std::isfinite(value)) numbers[name] = value;
  }
  return numbers;
}

RunLocks::RunLocks(const std::filesystem::path& state_folder, Database::Access access)
    : descriptor_(open(
          (state_folder / "history.lock").c_str(),
          O_CLOEXEC | (access == Database::Access::kRead ? O_RDONLY : O_RDWR | O_CREAT), 0644)) {
  if (!descriptor_ && access == Database::Access::kWrite) {
    fail(Fault::kMachine, "cannot open history.lock: ", system_reason());
  }
}

WallTime RunLocks::claim(WallTime start) const {
  // Bounded, since another program may have locked the whole file.
  constexpr int kMaxTries = 100;
  for (int taken = 0; taken < kMaxTries; ++taken) {
    const WallTime run = start + std::chrono::microseconds(taken);
    struct flock lock = byte_of(run);
    if (fcntl(descriptor_.get(), F_OFD_SETLK, &lock) == 0) return run;
    if (errno != EAGAIN && errno != EACCES) break;
  }
  fail(Fault::kMachine, "cannot lock history.lock: ", system_reason());
}

bool RunLocks::is_held(WallTime run) const {
  struct flock lock = byte_of(run);
  return fcntl(descriptor_.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

}  // namespace filprove::telemetry
