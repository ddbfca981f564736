// SQLite's connection, statement and transaction as C++ objects. Values reach SQL only by binding.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "telemetry/wall_time.h"

struct sqlite3;
struct sqlite3_stmt;

namespace filprove::telemetry {

class SqlError : public Error {
 public:
  SqlError(int code, const std::string& message) : Error(Fault::kMachine, message), code_(code) {}

  [[nodiscard]] bool is_busy() const;  // another connection holds the lock
  [[nodiscard]] bool is_damage() const;

 private:
  int code_;
};

// The rows of a running statement.
class Rows {
 public:
  explicit Rows(sqlite3_stmt* statement) : statement_(statement) {}
  Rows(const Rows&) = delete;
  Rows& operator=(const Rows&) = delete;
  ~Rows();

  // Moves to the next row, at first to the first one. False at the end.
  bool next();

  // A null gives zero or the empty string.
  [[nodiscard]] int64_t integer(int column) const;
  [[nodiscard]] double real(int column) const;
  [[nodiscard]] std::string text(int column) const;
  [[nodiscard]] WallTime time(int column) const {
    return WallTime(std::chrono::microseconds(integer(column)));
  }

 private:
  sqlite3_stmt* statement_;
};

// For one thread at a time. Everything throws SqlError.
class Database {
 public:
  enum class Access : uint8_t { kRead, kWrite };

  // An empty one, in memory.
  Database();
  Database(const std::filesystem::path& path, Access access);

  // Binds the values to ?1, ?2 and so on. A statement is compiled once, so the rows of one text
  // must be gone before it runs again.
  template <class... Values>
  [[nodiscard]] Rows query(std::string_view sql, const Values&... values) {
    sqlite3_stmt* statement = prepare(sql);
    [[maybe_unused]] int index = 0;
    (bind(statement, ++index, values), ...);
    return Rows(statement);
  }
  template <class... Values>
  void run(std::string_view sql, const Values&... values) {
    for (Rows rows = query(sql, values...); rows.next();) {
    }
  }
  // The first value of the first row, or 0 without rows.
  template <class... Values>
  int64_t integer(std::string_view sql, const Values&... values) {
    Rows rows = query(sql, values...);
    return rows.next() ? rows.integer(0) : 0;
  }
  // Several statements without values.
  void script(const char* sql);

  // Whether its name no longer leads to the file that was opened.
  [[nodiscard]] bool has_moved() const;
  [[nodiscard]] sqlite3* handle() const { return connection_.get(); }

 private:
  struct Closer {
    void operator()(sqlite3* connection) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  sqlite3_stmt* prepare(std::string_view sql);
  static void bind(sqlite3_stmt* statement, int index, std::string_view value);
  static void bind(sqlite3_stmt* statement, int index, double value);
  static void bind(sqlite3_stmt* statement, int index, std::optional<int64_t> value);
  static void bind(sqlite3_stmt* statement, int index, std::integral auto value) {
    bind(statement, index, std::optional(static_cast<int64_t>(value)));
  }
  static void bind(sqlite3_stmt* statement, int index, WallTime value) {
    bind(statement, index, value.time_since_epoch().count());
  }

  std::unique_ptr<sqlite3, Closer> connection_;
  std::map<std::string, std::unique_ptr<sqlite3_stmt, Closer>, std::less<>> statements_;
};

// Holds the write lock. Without a commit, nothing is changed.
class Transaction {
 public:
  explicit Transaction(Database& database);
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction();

  void commit();

 private:
  Database& database_;
};

}  // namespace filprove::telemetry
