#include "telemetry/history/database.h"

#include <absl/strings/str_replace.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <sys/mman.h>

#include <atomic>
#include <charconv>
#include <cmath>
#include <csignal>
#include <format>

#include "base/text.h"

namespace filprove::telemetry {
namespace {

namespace fs = std::filesystem;

constexpr int kApplicationId = 0x46505256;  // "FPRV"
constexpr int kLockWaitMilliseconds = 1000;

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

// These came with release 0.3.0, and earlier jobs have no rows in them. They are tables of their
// own because the release before writes to the same file during a handover, and after a rollback.
constexpr const char* kAddedTables = R"(
CREATE TABLE origins(
  job INTEGER PRIMARY KEY, caller TEXT NOT NULL, miner INTEGER NOT NULL, allowed_seconds REAL,
  is_estimate INTEGER NOT NULL, first_sector INTEGER, last_sector INTEGER,
  sectors TEXT NOT NULL);  -- as in ",7,12,"
CREATE INDEX origins_by_sector ON origins(first_sector, last_sector);
-- A PoSt that was done or timed out has a margin. `is_open` marks one that has begun, until it ends
-- or is found to have been cut off. `work` is as Entry::work.
CREATE TABLE posts(
  job INTEGER PRIMARY KEY, work TEXT NOT NULL, started INTEGER NOT NULL, margin REAL,
  is_open INTEGER NOT NULL);
CREATE INDEX posts_by_margin ON posts(work, margin, started) WHERE margin IS NOT NULL;
CREATE INDEX open_posts ON posts(job) WHERE is_open;
CREATE TABLE card_times(
  started INTEGER NOT NULL, job INTEGER NOT NULL, device TEXT NOT NULL, work TEXT NOT NULL,
  seconds REAL NOT NULL, PRIMARY KEY(started, job, device)) WITHOUT ROWID;
)";
constexpr const char* kAddedTrigger = R"(
CREATE TRIGGER details_go_with_their_job AFTER DELETE ON jobs BEGIN
  DELETE FROM origins WHERE job = old.number;
  DELETE FROM posts WHERE job = old.number;
  DELETE FROM card_times WHERE started = old.started AND job = old.number;
END;
)";

thread_local int open_databases = 0;
std::atomic<uint64_t> lost_pages = 0;
struct sigaction usual_bus_action;

// SQLite maps history.db-shm, so emptying that file would kill the process. The thread gets a page
// of zeros instead, which SQLite takes for an index that has to be built again.
void on_bus_error(int signal, siginfo_t* cause, void* /*context*/) {
  constexpr uintptr_t kPage = 4096;
  char* const address = static_cast<char*>(cause->si_addr);
  if (open_databases > 0 && cause->si_code == BUS_ADRERR &&
      mmap(address - (reinterpret_cast<uintptr_t>(address) % kPage), kPage, PROT_READ | PROT_WRITE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED) {
    ++lost_pages;
    return;
  }
  sigaction(signal, &usual_bus_action, nullptr);
  raise(signal);
}

struct flock byte_of(WallTime run) {
  return {.l_type = F_WRLCK,
          .l_whence = SEEK_SET,
          .l_start = run.time_since_epoch().count(),
          .l_len = 1};
}

SQLite::Database open_file(const fs::path& file, Access access) {
  const int flags =
      access == Access::kRead ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
  // SQLite's own message would not give the cause.
  if (faccessat(AT_FDCWD, file.c_str(), R_OK, AT_EACCESS) != 0 && errno != ENOENT) {
    fail(Fault::kMachine, system_reason());
  }
  // An absolute path is never taken for a "file:" address.
  SQLite::Database database(absolute(file).c_str(), flags | SQLITE_OPEN_NOMUTEX,
                            kLockWaitMilliseconds);
  // With the write-ahead log's files left in place, reading needs no right to write the folder.
  int persist = 1;
  sqlite3_file_control(database.getHandle(), "main", SQLITE_FCNTL_PERSIST_WAL, &persist);
  return database;
}

// Throws kMachine if the file is a later release's, or not ours.
bool has_tables(SQLite::Database& database) {
  SQLite::Statement header(
      database,
      "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) "
      "FROM pragma_application_id, pragma_user_version");
  header.executeStep();
  const int version = header.getColumn(1);
  if (version == 0 && header.getColumn(2).getInt() == 0) return false;
  if (header.getColumn(0).getInt() != kApplicationId) {
    fail(Fault::kMachine, "it is another program's database");
  }
  if (version != kSchemaVersion) {
    fail(Fault::kMachine, "its format is version ", version, ", and this release knows version ",
         kSchemaVersion);
  }
  return true;
}

void add_missing_tables(SQLite::Database& database) {
  if (!has_tables(database)) {
    database.exec("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL");
  } else if (database.tableExists("origins")) {
    return;
  }
  // Another daemon may have been quicker, so look again with the lock.
  SQLite::Transaction transaction(database, SQLite::TransactionBehavior::IMMEDIATE);
  if (!has_tables(database)) {
    database.exec(kTables);
    database.exec(std::format("PRAGMA application_id = {}; PRAGMA user_version = {}",
                              kApplicationId, kSchemaVersion));
  }
  if (!database.tableExists("origins")) database.exec(concat(kAddedTables, kAddedTrigger));
  transaction.commit();
}

SQLite::Database open_to_write(const fs::path& file) {
  SQLite::Database database = open_file(file, Access::kWrite);
  add_missing_tables(database);
  // A commit survives the death of the process. A power cut may lose the last ones, never the file.
  database.exec("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 4194304");
  return database;
}

// What the file lacks is stood in for by empty tables in memory.
SQLite::Database open_to_read(const fs::path& file) try {
  std::error_code error;
  if (status(file, error).type() != fs::file_type::not_found) {
    SQLite::Database database = open_file(file, Access::kRead);
    if (has_tables(database)) {
      if (database.tableExists("origins")) return database;
      database.exec("PRAGMA temp_store = MEMORY");
      database.exec(absl::StrReplaceAll(kAddedTables, {{"CREATE TABLE", "CREATE TEMP TABLE"}}));
      return database;
    }
  }
  SQLite::Database empty(":memory:", SQLITE_OPEN_READWRITE);
  add_missing_tables(empty);
  return empty;
} catch (const std::runtime_error& cause) {
  fail(Fault::kMachine, "cannot read the history ", file.string(), ": ", cause.what());
}

void is_running(sqlite3_context* context, int /*count*/, sqlite3_value** arguments) {
  const auto* locks = static_cast<const RunLocks*>(sqlite3_user_data(context));
  const WallTime run{std::chrono::microseconds(sqlite3_value_int64(arguments[0]))};
  sqlite3_result_int(context, locks->is_held(run) ? 1 : 0);
}

}  // namespace

Database::BusGuard::BusGuard() : lost_before(lost_pages) {
  [[maybe_unused]] static const int installed = [] {
    struct sigaction action{};
    action.sa_sigaction = on_bus_error;
    action.sa_flags = SA_SIGINFO;
    return sigaction(SIGBUS, &action, &usual_bus_action);
  }();
  ++open_databases;
}

Database::BusGuard::~BusGuard() { --open_databases; }

Database::Database(const fs::path& state_folder, Access access)
    : locks_(state_folder, Access::kRead),
      connection_(access == Access::kRead ? open_to_read(history_file(state_folder))
                                          : open_to_write(history_file(state_folder))) {
  connection_.createFunction("is_running", 1, false, &locks_, is_running);
}

bool Database::has_moved() const {
  int moved = 0;
  sqlite3_file_control(connection_.getHandle(), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
  return moved != 0;
}

bool Database::has_lost_pages() const { return lost_pages != guard_.lost_before; }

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

RunLocks::RunLocks(const std::filesystem::path& state_folder, Access access)
    : descriptor_(open((state_folder / "history.lock").c_str(),
                       O_CLOEXEC | (access == Access::kRead ? O_RDONLY : O_RDWR | O_CREAT), 0644)) {
  if (!descriptor_ && access == Access::kWrite) {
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
