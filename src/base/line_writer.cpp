#include "base/line_writer.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>

namespace filprove {
namespace {

// Also true for a broken descriptor, whose next write then fails.
bool wait_for_room(int descriptor, int milliseconds) {
  pollfd request{descriptor, POLLOUT, 0};
  return poll(&request, 1, milliseconds) > 0;
}

}  // namespace

LineWriter::LineWriter(int descriptor) : is_terminal_(isatty(descriptor) == 1) {
  struct stat status{};
  if (fstat(descriptor, &status) != 0) return;
  if (S_ISSOCK(status.st_mode)) {
    target_ = Target::kSocket;
  } else if (S_ISFIFO(status.st_mode) || is_terminal_) {
    // O_NONBLOCK on the descriptor itself would reach every process that shares it.
    const std::string path = "/proc/self/fd/" + std::to_string(descriptor);
    descriptor_ = open(path.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
    if (descriptor_ >= 0) return;
    target_ = Target::kPolled;
  }
  descriptor_ = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

LineWriter::~LineWriter() {
  drainer_ = {};
  if (descriptor_ >= 0) close(descriptor_);
}

bool LineWriter::write(std::string_view line) {
  const std::scoped_lock lock(mutex_);
  if (backlog_.empty()) {
    if (!send(line)) return false;
    if (line.empty()) return true;
  } else if (backlog_.size() + line.size() > kBacklogBytes) {
    return false;
  }
  backlog_ += line;
  if (!drainer_.joinable()) {
    drainer_ = std::jthread([this](const std::stop_token& stop) { drain(stop); });
  }
  changed_.notify_all();
  return true;
}

void LineWriter::flush(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, patience, [this] { return backlog_.empty(); });
}

bool LineWriter::send(std::string_view& bytes) const {
  while (!bytes.empty()) {
    if (target_ == Target::kPolled && !wait_for_room(descriptor_, 0)) return true;
    const size_t size =
        target_ == Target::kPolled ? std::min<size_t>(bytes.size(), PIPE_BUF) : bytes.size();
    const ssize_t sent = target_ == Target::kSocket
                             ? ::send(descriptor_, bytes.data(), size, MSG_DONTWAIT | MSG_NOSIGNAL)
                             : ::write(descriptor_, bytes.data(), size);
    if (sent > 0) {
      bytes.remove_prefix(static_cast<size_t>(sent));
    } else if (sent == 0 || errno != EINTR) {
      return sent == 0 || errno == EAGAIN;
    }
  }
  return true;
}

void LineWriter::drain(const std::stop_token& stop) {
  constexpr int kStopLatencyMs = 100;
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [this] { return !backlog_.empty(); }) &&
         !stop.stop_requested()) {
    lock.unlock();
    wait_for_room(descriptor_, kStopLatencyMs);
    lock.lock();
    std::string_view rest = backlog_;
    backlog_.erase(0, send(rest) ? backlog_.size() - rest.size() : backlog_.size());
    changed_.notify_all();
  }
}

}  // namespace filprove
