// Writes lines to a descriptor without ever waiting for its reader.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

namespace filprove {

// While the reader keeps up, a line is in the kernel's hands when write() returns, so it survives
// the death of the process. When the reader does not, lines wait in a bounded backlog, in order,
// and past that bound whole lines are dropped. Safe from any thread.
class LineWriter {
 public:
  static constexpr size_t kBacklogBytes = size_t{1} << 20;

  // Works on its own copy of the descriptor, and leaves the original's flags alone.
  explicit LineWriter(int descriptor);
  LineWriter(const LineWriter&) = delete;
  LineWriter& operator=(const LineWriter&) = delete;
  ~LineWriter();

  [[nodiscard]] bool is_terminal() const { return is_terminal_; }
  // False if the line was dropped.
  bool write(std::string_view line);
  // Waits until the backlog is empty, for at most `patience`.
  void flush(std::chrono::milliseconds patience);

 private:
  enum class Target : uint8_t {
    kDirect,  // a regular file, or a pipe or terminal that could be opened again as non-blocking
    kSocket,  // such as the journal's
    kPolled,  // any other: ask first, then write no more than a pipe takes at once
  };

  // Removes from `bytes` what the descriptor takes now. False if it is broken.
  bool send(std::string_view& bytes) const;
  void drain(const std::stop_token& stop);

  int descriptor_ = -1;
  Target target_ = Target::kDirect;
  bool is_terminal_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::string backlog_;
  std::jthread drainer_;  // started by the first backlog
};

}  // namespace filprove
