// The history's files in the state folder, and their format.
//
//   history.db    SQLite, in write-ahead mode. schema.cpp has the tables
//   history.lock  empty; each running daemon locks one byte of it
//   requests/     see kept_requests.h
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "base/descriptor.h"
#include "telemetry/history/entry.h"
#include "telemetry/history/sqlite.h"

namespace filprove::telemetry {

inline constexpr int kSchemaVersion = 1;

inline std::filesystem::path history_file(const std::filesystem::path& state_folder) {
  return state_folder / "history.db";
}

// Whether the database has its tables. Throws kMachine if it is a later release's, or not ours.
bool has_schema(Database& database);
// Creates the tables unless they are there, and sets the connection up for writing.
void prepare_for_writing(Database& database);

// Maps are stored as lines of NAME=VALUE.
std::string to_lines(const Setup& setup);
std::string to_lines(const Numbers& numbers);
Setup setup_from(std::string_view lines);
Numbers numbers_from(std::string_view lines);

// Tells a job that is running from one that was cut off. A run is one daemon's life, named by the
// time of its start. It locks the byte at that offset, and the kernel unlocks it when the daemon
// dies.
class RunLocks {
 public:
  RunLocks(const std::filesystem::path& state_folder, Database::Access access);

  // Locks a run and gives its name: `start`, or the next free microsecond if another daemon began
  // in the same one. Throws kMachine.
  [[nodiscard]] WallTime claim(WallTime start) const;
  // By another RunLocks, in this process or any other.
  [[nodiscard]] bool is_held(WallTime run) const;

 private:
  Descriptor descriptor_;
};

}  // namespace filprove::telemetry
