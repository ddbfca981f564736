#include "frontends/damocles/processor.h"

#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <thread>

#include "base/bytes.h"
#include "base/log.h"
#include "base/pause.h"
#include "filecoin/limits.h"
#include "frontends/task_threads.h"

namespace filprove::frontends::damocles {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr size_t kMaxLineBytes = filecoin::kMaxC1Bytes;
// With so many open, further lines wait in the pipe.
constexpr size_t kMaxOpen = 32;
constexpr milliseconds kTick{20};
constexpr milliseconds kFirstPause{250};
constexpr milliseconds kLongestPause = seconds(5);
// How long requests still wait for an absent daemon once stdin has ended.
constexpr seconds kPatienceAtEnd{30};

// How long a task waits for the daemon. After an epoch, or a deadline, a PoSt is of no use.
Clock::duration patience(Stage stage) {
  if (stage == Stage::kWinningPost) return seconds(30);
  return stage == Stage::kWindowPost ? std::chrono::minutes(30) : Clock::duration::max();
}

struct Line {
  std::string text;
  bool is_too_long = false;  // then `text` is only its two ends, where an id can be
};

class LineReader {
 public:
  std::optional<Line> next() {
    Line line;
    while (!unread_.empty() || fill()) {
      const size_t end = unread_.find('\n');
      line.text += unread_.substr(0, end);
      unread_.remove_prefix(end == std::string_view::npos ? unread_.size() : end + 1);
      line.is_too_long = line.is_too_long || line.text.size() > kMaxLineBytes;
      if (line.is_too_long && line.text.size() > 2 * kKiB) {
        line.text = line.text.substr(0, kKiB) + line.text.substr(line.text.size() - kKiB);
      }
      if (end != std::string_view::npos) return line;
    }
    return line.text.empty() ? std::nullopt : std::optional(std::move(line));
  }

 private:
  bool fill() {
    ssize_t count = 0;
    do {
      count = read(STDIN_FILENO, buffer_.data(), buffer_.size());
    } while (count < 0 && errno == EINTR);
    unread_ = {buffer_.data(), static_cast<size_t>(std::max<ssize_t>(count, 0))};
    return count > 0;
  }

  std::string buffer_ = std::string(kMiB, '\0');
  std::string_view unread_;
};

class Processor : public Work {
 public:
  Processor(Stage stage, const Services& services) : stage_(stage), services_(services) {}

  void run() {
    write(ready_line(stage_));
    LineReader reader;
    while (std::optional<Line> line = reader.next()) {
      checkpoint();
      if (line->text.find_first_not_of(" \t\r") == std::string::npos) continue;
      threads_.start([this, own = *std::move(line)](const std::stop_token& stop) mutable {
        answer(std::move(own), stop);
      });
      wait_until_open(kMaxOpen - 1);
    }
    give_up_at_ = Clock::now() + kPatienceAtEnd;
    wait_until_open(0);
    if (lost_answer_) fail_without_reader();
  }

  // Cancels the daemon's jobs when Damocles has gone.
  void checkpoint() override {
    pollfd out{STDOUT_FILENO, 0};
    if (poll(&out, 1, 0) == 1) fail_without_reader();
  }

 private:
  [[noreturn]] static void fail_without_reader() {
    fail(Fault::kCancelled, "nobody reads the processor's answers any more");
  }

  void wait_until_open(size_t most) {
    while (threads_.running() > most) {
      checkpoint();
      std::this_thread::sleep_for(kTick);
    }
  }

  void answer(Line line, const std::stop_token& stop) {
    if (line.text.starts_with("\xef\xbb\xbf")) line.text.erase(0, 3);
    std::optional<uint64_t> id = find_id(line.text);
    try {
      if (line.is_too_long) {
        fail(Fault::kInput, "the request's line is past the limit of ", format_size(kMaxLineBytes));
      }
      const JsonObject request = JsonText::of(line.text, "request").object();
      id = request["id"].integer();
      const Errand errand = read_errand(stage_, *id, request["task"]);
      std::string().swap(line.text);
      const auto prove = [&, start = Clock::now()](engine::Submission submission) {
        submission.observer = this;
        return prove_patiently(submission, start, stop);
      };
      write(output_line(*id, errand({prove, services_.build_trees}, *this)));
    } catch (const std::exception& error) {
      if (id) {
        log_error("request failed", {{"id", *id}, {"reason", error.what()}});
        write(error_line(*id, error.what()));
      } else {
        log_error("a line without an id cannot be answered", {{"reason", error.what()}});
      }
    }
  }

  std::string prove_patiently(const engine::Submission& submission, Clock::time_point start,
                              const std::stop_token& stop) {
    std::string last_reason;
    for (milliseconds pause = kFirstPause;; pause = std::min(2 * pause, kLongestPause)) {
      try {
        return services_.prove(submission);
      } catch (const Error& error) {
        const bool is_late = error.fault() != Fault::kResource && Clock::now() > give_up_at_.load();
        if (!error.can_retry() || is_late || Clock::now() - start > patience(stage_)) throw;
        if (std::exchange(last_reason, error.what()) != error.what()) {
          log_warn("waiting for the daemon",
                   {{"job", submission.request_id}, {"reason", error.what()}});
        }
        if (!pause_for(pause, stop)) throw;
      }
    }
  }

  void write(std::string_view line) {
    const std::scoped_lock lock(output_mutex_);
    if (std::fwrite(line.data(), 1, line.size(), stdout) != line.size() ||
        std::fflush(stdout) != 0) {
      lost_answer_ = true;
    }
  }

  const Stage stage_;
  const Services& services_;
  std::mutex output_mutex_;
  std::atomic<bool> lost_answer_ = false;
  std::atomic<Clock::time_point> give_up_at_ = Clock::time_point::max();
  TaskThreads threads_;
};

}  // namespace

void run_processor(Stage stage, const Services& services) { Processor(stage, services).run(); }

}  // namespace filprove::frontends::damocles
