#include "cli/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <format>
#include <nlohmann/json.hpp>

#include "base/bytes.h"
#include "base/descriptor.h"
#include "base/log.h"

namespace filprove::cli {
namespace {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;

constexpr size_t kWidth = 24;  // of a bar

std::atomic<bool> interrupted = false;

void handle_stop_signals(void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

// A line that wraps could not be erased.
std::string fit_terminal(const std::string& line) {
  winsize size{};
  const bool known = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  return line.substr(0, (known ? size.ws_col : 80) - 1);
}

std::string progress_bar(std::string_view task, double share, Clock::duration elapsed) {
  const std::string filled(static_cast<size_t>(share * kWidth), '#');
  std::string line = std::format("[{:.<{}}] {:3.0f}% {}", filled, kWidth, share * 100, task);
  if (elapsed > 2s && share > 0.01) {
    line += concat(", ", format_duration(elapsed * ((1 - share) / share)), " left");
  }
  return fit_terminal(line);
}

}  // namespace

void print_line(std::string_view line) {
  set_status_line("");
  const std::string text = concat(line, '\n');
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    fail(Fault::kMachine, "cannot write to stdout: ", system_reason());
  }
}

std::string json_text(const Json& value) {
  return value.dump(2, ' ', true, Json::error_handler_t::replace);
}

void print_json(const Json& value) { print_line(json_text(value)); }

void Table::add(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = printable(cell);
  cells.resize(alignments_.size());
  rows_.push_back(std::move(cells));
}

void Table::print() const {
  const auto width_of = [](const std::string& cell) -> size_t {
    return std::ranges::count_if(cell, [](char byte) { return (byte & 0xc0) != 0x80; });
  };
  std::vector<size_t> widths(alignments_.size());
  for (const auto& row : rows_) {
    for (size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i]));
  }
  for (const auto& row : rows_) {
    std::string line;
    for (size_t i = 0; i < widths.size(); ++i) {
      const std::string padding(widths[i] - width_of(row[i]), ' ');
      line += (alignments_[i] == 'r' ? padding + row[i] : row[i] + padding) + "  ";
    }
    print_line(line.erase(line.find_last_not_of(' ') + 1));
  }
}

ConsoleWork::~ConsoleWork() { set_status_line(""); }

void ConsoleWork::progress(std::string_view task, uint64_t done, uint64_t total) {
  if (log_level() >= LogLevel::kError) return;
  const std::scoped_lock lock(mutex_);
  const Clock::time_point now = Clock::now();
  const bool is_new = task != task_;
  if (is_new) {
    task_ = task;
    started_ = shown_ = now;
  }
  if (done >= total) {
    set_status_line("");
    task_.clear();
    return;
  }
  const double share = static_cast<double>(done) / static_cast<double>(total);
  if (log_is_interactive() && (is_new || now - shown_ > 100ms)) {
    set_status_line(progress_bar(task, share, now - started_));
    shown_ = now;
  } else if (now - shown_ > 10s) {
    log_info("progress", {{"task", task}, {"percent", static_cast<int>(share * 100)}});
    shown_ = now;
  }
}

void ConsoleWork::show_activity(std::string_view what) {
  if (log_level() >= LogLevel::kError || !log_is_interactive()) return;
  const std::scoped_lock lock(mutex_);
  const Clock::time_point now = Clock::now();
  if (!task_.empty() || now - shown_ < 100ms) return;
  shown_ = now;
  std::string bar(kWidth, '.');
  bar.replace(((now - created_) / 200ms) % (kWidth - 2), 3, "###");
  set_status_line(fit_terminal(concat('[', bar, "] ", what, ", ", (now - created_) / 1s, " s")));
}

InterruptibleWork::InterruptibleWork() {
  handle_stop_signals([](int /*signal*/) { interrupted = true; });
}

InterruptibleWork::~InterruptibleWork() { handle_stop_signals(SIG_DFL); }

void InterruptibleWork::checkpoint() {
  if (interrupted) fail(Fault::kCancelled, "stopped by a signal");
}

}  // namespace filprove::cli
