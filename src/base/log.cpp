#include "base/log.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cctype>
#include <cmath>
#include <ctime>
#include <format>
#include <memory>
#include <mutex>
#include <ranges>
#include <span>
#include <vector>

#include "base/error.h"
#include "base/line_writer.h"
#include "base/text.h"

namespace filprove {
namespace {

constexpr std::array<std::string_view, 5> kLevelNames = {"debug", "info", "warn", "error", "off"};
constexpr std::string_view kEraseLine = "\r\x1b[K";
// Enough for the numbers of all faulty sectors of a WindowPoSt partition.
constexpr size_t kMaxTextBytes = size_t{64} << 10;

struct Log {
  std::atomic<LogLevel> level = LogLevel::kInfo;
  std::atomic<LogFormat> format = LogFormat::kText;
  std::atomic<uint64_t> dropped = 0;
  std::unique_ptr<LineWriter> writer = std::make_unique<LineWriter>(STDERR_FILENO);
  std::mutex mutex;  // for what follows, and to keep records in order
  uint64_t dropped_and_told = 0;
  std::string status_line;
};

// Never destroyed, since threads may log while the process exits.
Log& the_log() {
  static Log& log = *std::make_unique<Log>().release();
  return log;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  return lower;
}

std::string timestamp() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  tm utc{};
  gmtime_r(&now.tv_sec, &utc);
  return std::format("{}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", utc.tm_year + 1900, utc.tm_mon + 1,
                     utc.tm_mday, utc.tm_hour, utc.tm_min, utc.tm_sec, now.tv_nsec / 1'000'000);
}

bool is_one_word(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char letter) {
    return letter > ' ' && letter <= '~' && letter != '"' && letter != '=' && letter != '\\';
  });
}

std::string render(LogLevel level, std::string_view message, std::span<const LogField> fields) {
  const bool json = the_log().format == LogFormat::kJson;
  const std::string_view name = kLevelNames.at(static_cast<size_t>(level));
  message = message.substr(0, kMaxTextBytes);
  std::string line = json ? std::format(R"({{"time":"{}","level":"{}","message":{})", timestamp(),
                                        name, json_string(message))
                          : std::format("{} {:<5} {}", timestamp(), name, printable(message));
  for (const LogField& field : fields) {
    line.append(json ? ",\"" : " ").append(field.name).append(json ? "\":" : "=");
    const bool quoted = field.is_text && (json || !is_one_word(field.value));
    line += quoted ? json_string(field.value) : field.value;
  }
  return line += json ? "}\n" : "\n";
}

bool write_above_status(const Log& log, const std::string& line) {
  return log.writer->write(log.status_line.empty() ? line
                                                   : concat(kEraseLine, line, log.status_line));
}

// False if the notice about dropped records could not be written either.
bool tell_of_dropped(Log& log) {
  const uint64_t dropped = log.dropped;
  if (dropped == log.dropped_and_told) return true;
  const std::array fields = {LogField("dropped", dropped - log.dropped_and_told)};
  if (!write_above_status(log, render(LogLevel::kWarn, "the log's reader fell behind", fields))) {
    return false;
  }
  log.dropped_and_told = dropped;
  return true;
}

void emit(LogLevel level, std::string_view message, std::span<const LogField> fields) {
  const std::string line = render(level, message, fields);
  Log& log = the_log();
  const std::scoped_lock lock(log.mutex);
  if (!tell_of_dropped(log) || !write_above_status(log, line)) ++log.dropped;
}

}  // namespace

LogLevel parse_log_level(std::string_view text) {
  if (text.empty()) fail(Fault::kUsage, "the log level is empty");
  LogLevel lowest = LogLevel::kOff;
  for (const auto directive : std::views::split(text, ',')) {
    std::string name = lower_case({directive.begin(), directive.end()});
    name.erase(0, name.rfind('=') + 1);
    std::erase(name, ' ');
    if (name == "trace") name = "debug";
    if (name == "warning") name = "warn";
    const auto* const found = std::ranges::find(kLevelNames, name);
    if (found == kLevelNames.end()) {
      fail(Fault::kUsage, '"', text, "\" is not a log level; use debug, info, warn, error or off");
    }
    lowest = std::min(lowest, static_cast<LogLevel>(found - kLevelNames.begin()));
  }
  return lowest;
}

LogFormat parse_log_format(std::string_view text) {
  const std::string name = lower_case(text);
  if (name == "text") return LogFormat::kText;
  if (name == "json") return LogFormat::kJson;
  fail(Fault::kUsage, '"', text, "\" is not a log format; use text or json");
}

void set_log_level(LogLevel level) { the_log().level = level; }

LogLevel log_level() { return the_log().level; }

LogFormat log_format() { return the_log().format; }

void set_log_format(LogFormat format) { the_log().format = format; }

void set_log_descriptor(int descriptor) {
  the_log().writer = std::make_unique<LineWriter>(descriptor);
}

LogField::LogField(std::string_view field, std::string_view text)
    : name(field), value(text.substr(0, kMaxTextBytes)), is_text(true) {}

LogField::LogField(std::string_view field, double number)
    : name(field), value(std::isfinite(number) ? std::format("{:.3f}", number) : "null") {}

void log_record(LogLevel level, std::string_view message, LogFields fields) noexcept {
  log_record(level, message, std::span(fields));
}

void log_record(LogLevel level, std::string_view message,
                std::span<const LogField> fields) noexcept {
  if (level < the_log().level) return;
  try {
    emit(level, message, fields);
  } catch (const std::exception&) {
    ++the_log().dropped;
  }
}

void log_span(const Span& span, std::string_view job, std::string_view device) noexcept {
  if (LogLevel::kInfo < the_log().level) return;
  try {
    std::vector<LogField> fields = {
        {"phase", phase_name(span.phase)},
        {"job", job},
        {"ms", std::chrono::duration<double, std::milli>(span.duration).count()},
        {"device", device.empty() ? "host" : device},
        {"bytes", span.bytes}};
    if (span.partition != kAllPartitions) fields.emplace_back("partition", span.partition);
    emit(LogLevel::kInfo, "span", fields);
  } catch (const std::exception&) {
    ++the_log().dropped;
  }
}

uint64_t dropped_log_records() { return the_log().dropped; }

void flush_log() {
  constexpr std::chrono::milliseconds kPatience(1000);
  Log& log = the_log();
  log.writer->flush(kPatience);
  const std::scoped_lock lock(log.mutex);
  tell_of_dropped(log);
}

bool log_is_interactive() {
  const Log& log = the_log();
  return log.format == LogFormat::kText && log.writer->is_terminal();
}

void set_status_line(std::string_view line) {
  if (!log_is_interactive()) return;
  Log& log = the_log();
  const std::scoped_lock lock(log.mutex);
  if (line.empty() && log.status_line.empty()) return;
  log.status_line = printable(line);
  log.writer->write(concat(kEraseLine, log.status_line));
}

}  // namespace filprove
