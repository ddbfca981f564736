#include "frontends/cuzk/socket_pairs.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include <array>

#include "base/log.h"

namespace filprove::frontends {
namespace {

constexpr std::chrono::seconds kBetweenWarnings{10};

// Zero if the number is not that of an open socket.
ino_t socket_inode(int number) {
  struct stat status{};
  return fstat(number, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

}  // namespace

Descriptor SocketPairs::open() {
  if (!has_room()) return {};
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()) != 0) {
    const std::string reason = system_reason();
    if (Clock::now() >= next_warning_) {
      next_warning_ = Clock::now() + kBetweenWarnings;
      log_warn("a connection waits for a descriptor", {{"reason", reason}});
    }
    return {};
  }
  Descriptor ours(ends[0]);
  Descriptor theirs(ends[1]);
  served_.push_back({theirs.get(), socket_inode(theirs.get())});
  serve_(std::move(theirs));
  return ours;
}

// gRPC does not say when it closes a socket. Counting costs a system call for each, so all the
// relays that wait share one count.
bool SocketPairs::has_room() {
  if (served_.size() >= most_open_ && Clock::now() >= next_count_) {
    std::erase_if(served_, [](ServedEnd end) { return socket_inode(end.number) != end.inode; });
    next_count_ = Clock::now() + kRetry;
  }
  return served_.size() < most_open_;
}

}  // namespace filprove::frontends
