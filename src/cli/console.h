// What a command shows: results on stdout, and progress on stderr when that is a terminal.
#pragma once

#include <mutex>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "base/work.h"

namespace filprove::cli {

using Json = nlohmann::ordered_json;

// Writes a line to stdout at once. Throws kMachine if it cannot.
void print_line(std::string_view line);
std::string json_text(const Json& value);
void print_json(const Json& value);
// A line from parts that may hold any bytes.
template <class... Parts>
void print_text(const Parts&... parts) {
  print_line(printable(concat(parts...)));
}

// Rows of cells in aligned columns. Cells may hold any bytes; they are escaped.
class Table {
 public:
  // One letter for each column: 'l' aligns it left and 'r' right.
  explicit Table(std::string_view alignments) : alignments_(alignments) {}

  void add(std::vector<std::string> cells);
  void print() const;

 private:
  std::string_view alignments_;
  std::vector<std::vector<std::string>> rows_;
};

// Draws progress as a bar on a terminal. Elsewhere it logs a record every ten seconds. It is
// silent when only errors are logged.
class ConsoleWork : public Work {
 public:
  ConsoleWork() = default;
  ~ConsoleWork() override;

  void progress(std::string_view task, uint64_t done, uint64_t total) override;

 protected:
  // For work of unknown length: on a terminal, a moving bar with the time so far, whenever no task
  // has a bar of its own.
  void show_activity(std::string_view what);

 private:
  Clock::time_point created_ = Clock::now();
  std::mutex mutex_;
  std::string task_;
  Clock::time_point started_;
  Clock::time_point shown_;
};

// While one lives, SIGINT and SIGTERM make checkpoint() throw kCancelled, so that unfinished files
// are removed. A second signal ends the process at once.
class InterruptibleWork : public ConsoleWork {
 public:
  InterruptibleWork();
  ~InterruptibleWork() override;

  void checkpoint() override;
};

}  // namespace filprove::cli
