#include "telemetry/history/sqlite.h"

#include <sqlite3.h>

#include "base/descriptor.h"

namespace filprove::telemetry {
namespace {

constexpr int kLockWaitMilliseconds = 1000;

void check(sqlite3* connection, int code) {
  if (code == SQLITE_OK) return;
  std::string message = sqlite3_errmsg(connection);
  const int cause = sqlite3_system_errno(connection);
  if ((code == SQLITE_CANTOPEN || code == SQLITE_IOERR) && cause != 0) {
    message += concat(" (", system_reason(cause), ")");
  }
  throw SqlError(code, message);
}

void check(sqlite3_stmt* statement, int code) { check(sqlite3_db_handle(statement), code); }

}  // namespace

bool SqlError::is_busy() const { return code_ == SQLITE_BUSY; }
bool SqlError::is_damage() const { return code_ == SQLITE_CORRUPT || code_ == SQLITE_NOTADB; }

Rows::~Rows() { sqlite3_reset(statement_); }

bool Rows::next() {
  const int code = sqlite3_step(statement_);
  if (code == SQLITE_ROW) return true;
  if (code != SQLITE_DONE) check(statement_, code);
  return false;
}

int64_t Rows::integer(int column) const { return sqlite3_column_int64(statement_, column); }
double Rows::real(int column) const { return sqlite3_column_double(statement_, column); }

std::string Rows::text(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {bytes, bytes + sqlite3_column_bytes(statement_, column)};
}

void Database::Closer::operator()(sqlite3* connection) const { sqlite3_close_v2(connection); }
void Database::Closer::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

Database::Database() {
  sqlite3* connection = nullptr;
  const int code = sqlite3_open(":memory:", &connection);
  connection_.reset(connection);
  check(connection, code);
}

Database::Database(const std::filesystem::path& path, Access access) {
  const int flags =
      access == Access::kRead ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
  sqlite3* connection = nullptr;
  // An absolute path is never taken for a "file:" address.
  const int code =
      sqlite3_open_v2(absolute(path).c_str(), &connection, flags | SQLITE_OPEN_NOMUTEX, nullptr);
  connection_.reset(connection);
  check(connection, code);
  sqlite3_busy_timeout(connection, kLockWaitMilliseconds);
  // With the write-ahead log's files left in place, reading needs no right to write the folder.
  int persist = 1;
  sqlite3_file_control(connection, "main", SQLITE_FCNTL_PERSIST_WAL, &persist);
}

void Database::script(const char* sql) {
  check(handle(), sqlite3_exec(handle(), sql, nullptr, nullptr, nullptr));
}

bool Database::has_moved() const {
  int moved = 0;
  sqlite3_file_control(handle(), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
  return moved != 0;
}

sqlite3_stmt* Database::prepare(std::string_view sql) {
  if (const auto found = statements_.find(sql); found != statements_.end()) {
    return found->second.get();
  }
  sqlite3_stmt* statement = nullptr;
  check(handle(), sqlite3_prepare_v2(handle(), sql.data(), static_cast<int>(sql.size()), &statement,
                                     nullptr));
  statements_[std::string(sql)].reset(statement);
  return statement;
}

void Database::bind(sqlite3_stmt* statement, int index, std::string_view value) {
  check(statement, sqlite3_bind_text64(statement, index, value.empty() ? "" : value.data(),
                                       value.size(), SQLITE_TRANSIENT, SQLITE_UTF8));
}

void Database::bind(sqlite3_stmt* statement, int index, double value) {
  check(statement, sqlite3_bind_double(statement, index, value));
}

void Database::bind(sqlite3_stmt* statement, int index, std::optional<int64_t> value) {
  check(statement,
        value ? sqlite3_bind_int64(statement, index, *value) : sqlite3_bind_null(statement, index));
}

Transaction::Transaction(Database& database) : database_(database) {
  database_.run("BEGIN IMMEDIATE");
}

Transaction::~Transaction() {
  if (sqlite3_get_autocommit(database_.handle()) != 0) return;
  sqlite3_exec(database_.handle(), "ROLLBACK", nullptr, nullptr, nullptr);
}

void Transaction::commit() { database_.run("COMMIT"); }

}  // namespace filprove::telemetry
