// The log, on stderr: one line a record, as text or JSON.
//
// A record has reached its terminal, file, pipe or socket when the call returns, so it survives a
// SIGKILL. A reader that stalls never stalls the caller: records then wait in a bounded backlog,
// and those past the bound are dropped and counted. Messages and values may hold any bytes; they
// are escaped. Logging is safe from any thread and never throws. The program must ignore SIGPIPE.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

#include "base/work.h"

namespace filprove {

enum class LogLevel : uint8_t { kDebug, kInfo, kWarn, kError, kOff };
enum class LogFormat : uint8_t { kText, kJson };

// trace (the same as debug), debug, info, warn, warning, error or off, in any case. A filter such
// as "cuzk_core=debug,info" gives its most talkative level. Throws kUsage.
LogLevel parse_log_level(std::string_view text);
// text or json. Throws kUsage.
LogFormat parse_log_format(std::string_view text);

// Until these are called, the log takes info and above, as text.
void set_log_level(LogLevel level);
LogLevel log_level();
void set_log_format(LogFormat format);
LogFormat log_format();
// Sends the log to a copy of another descriptor. Not while other threads log.
void set_log_descriptor(int descriptor);

// A named value of a record. The names "time", "level" and "message" are taken.
struct LogField {
  LogField(std::string_view field, std::string_view text);
  LogField(std::string_view field, double number);
  template <std::integral Integer>
  LogField(std::string_view field, Integer number) : name(field), value(std::to_string(number)) {
    if constexpr (std::same_as<Integer, bool>) value = number ? "true" : "false";
  }

  std::string_view name;
  std::string value;
  bool is_text = false;
};
using LogFields = std::initializer_list<LogField>;

// As in log_info("job done", {{"job", id}, {"total_ms", 7012.5}}).
void log_record(LogLevel level, std::string_view message, LogFields fields = {}) noexcept;
void log_record(LogLevel level, std::string_view message,
                std::span<const LogField> fields) noexcept;
inline void log_debug(std::string_view message, LogFields fields = {}) {
  log_record(LogLevel::kDebug, message, fields);
}
inline void log_info(std::string_view message, LogFields fields = {}) {
  log_record(LogLevel::kInfo, message, fields);
}
inline void log_warn(std::string_view message, LogFields fields = {}) {
  log_record(LogLevel::kWarn, message, fields);
}
inline void log_error(std::string_view message, LogFields fields = {}) {
  log_record(LogLevel::kError, message, fields);
}

// An info record with `phase`, `job`, `ms`, `device` and `bytes`, and `partition` if the span is
// one partition's. An empty `device` is written as "host".
void log_span(const Span& span, std::string_view job, std::string_view device) noexcept;

// How many records were lost to a stalled or closed reader. The log itself says so when it can.
uint64_t dropped_log_records();
// Gives a slow reader a moment to take the backlog; for the end of the program.
void flush_log();

// Whether a person is watching: the log is text, on a terminal.
bool log_is_interactive();
// Keeps one line, such as a progress bar, below the records of an interactive log. An empty line
// removes it.
void set_status_line(std::string_view line);

}  // namespace filprove
