// The history's files in the state folder, their format, and a connection to them.
//
//   history.db    SQLite, in write-ahead mode. database.cpp has the tables
//   history.lock  empty; each running daemon locks one byte of it
//   requests/     see kept_requests.h
#pragma once

#include <SQLiteCpp/SQLiteCpp.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "base/descriptor.h"
#include "base/error.h"
#include "telemetry/history/reader.h"

namespace filprove::telemetry {

// It rises only with a change that keeps earlier releases from using the file.
inline constexpr int kSchemaVersion = 1;

// Maps are stored as lines of NAME=VALUE.
std::string to_lines(const Setup& setup);
std::string to_lines(const Numbers& numbers);
Setup setup_from(std::string_view lines);
Numbers numbers_from(std::string_view lines);

inline WallTime time_in(const SQLite::Column& column) {
  return WallTime(std::chrono::microseconds(column.getInt64()));
}

// A condition on the table `jobs`.
inline constexpr std::string_view kHasEnded = "(outcome != 'interrupted' OR NOT is_running(run))";

// Tells a job that is running from one that was cut off. A run is one daemon's life, named by the
// time of its start. It locks the byte at that offset, and the kernel unlocks it when the daemon
// dies.
class RunLocks {
 public:
  RunLocks(const std::filesystem::path& state_folder, Access access);

  // Locks a run and gives its name: `start`, or the next free microsecond if another daemon began
  // in the same one. Throws kMachine.
  [[nodiscard]] WallTime claim(WallTime start) const;
  // By another RunLocks, in this process or any other.
  [[nodiscard]] bool is_held(WallTime run) const;

 private:
  Descriptor descriptor_;
};

// One thread opens, uses and closes it. Values reach SQL only by binding, to ?1, ?2 and so on.
class Database {
 public:
  // For writing, it adds the tables that are missing.
  Database(const std::filesystem::path& state_folder, Access access);

  template <class... Values>
  [[nodiscard]] SQLite::Statement query(const std::string& sql, const Values&... values) {
    SQLite::Statement statement(connection_, sql);
    bind(statement, values...);
    return statement;
  }
  // The first value of the first row, or 0 without rows. The statement is compiled only once.
  template <class... Values>
  int64_t run(const std::string& sql, const Values&... values) {
    SQLite::Statement& statement = compiled_.try_emplace(sql, connection_, sql).first->second;
    statement.tryReset();
    bind(statement, values...);
    const int64_t first = statement.executeStep() ? statement.getColumn(0).getInt64() : 0;
    statement.reset();
    return first;
  }
  // Holds the write lock.
  [[nodiscard]] SQLite::Transaction transaction() {
    return SQLite::Transaction(connection_, SQLite::TransactionBehavior::IMMEDIATE);
  }
  [[nodiscard]] SQLite::Database& connection() { return connection_; }

  // Whether its name no longer leads to the file that was opened.
  [[nodiscard]] bool has_moved() const;
  // Whether a file was emptied under it, so that it no longer sees what other processes do.
  [[nodiscard]] bool has_lost_pages() const;

 private:
  struct BusGuard {
    BusGuard();
    BusGuard(const BusGuard&) = delete;
    BusGuard& operator=(const BusGuard&) = delete;
    ~BusGuard();

    uint64_t lost_before;
  };

  template <class... Values>
  static void bind(SQLite::Statement& statement, const Values&... values) {
    [[maybe_unused]] int index = 0;
    (bind_one(statement, ++index, values), ...);
  }
  template <class Value>
  static void bind_one(SQLite::Statement& statement, int index, const Value& value) {
    if constexpr (std::same_as<Value, WallTime>) {
      statement.bind(index, value.time_since_epoch().count());
    } else if constexpr (std::integral<Value>) {
      statement.bind(index, static_cast<int64_t>(value));
    } else if constexpr (requires { value.has_value(); }) {
      value ? bind_one(statement, index, *value) : statement.bind(index);
    } else {
      statement.bind(index, value);
    }
  }

  BusGuard guard_;
  RunLocks locks_;
  SQLite::Database connection_;
  std::map<std::string, SQLite::Statement> compiled_;
};

}  // namespace filprove::telemetry
