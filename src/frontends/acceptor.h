// One thread that accepts connections and moves their bytes, so that a client who is idle or slow
// holds nothing but a descriptor.
#pragma once

#include <poll.h>

#include <array>
#include <atomic>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "base/work.h"
#include "frontends/sockets.h"

namespace filprove::frontends {

// An accepted connection. Its methods run on the acceptor's thread and never block.
class Connection {
 public:
  struct Interest {
    std::array<pollfd, 2> events{{{-1}, {-1}}};
    Clock::time_point due = Clock::time_point::max();  // when to advance even without an event
  };

  Connection() = default;
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  virtual ~Connection() = default;

  [[nodiscard]] virtual Interest interest() const = 0;
  // Does what can be done now. Returns false once the connection is over.
  virtual bool advance() = 0;
  // The server is leaving: the connection should end as soon as that loses nothing.
  virtual void wind_up() = 0;
  // At the limit, the connection with the earliest time makes way for a new one. Nothing if it must
  // stay.
  [[nodiscard]] virtual std::optional<Clock::time_point> dispensable_since() const = 0;

  [[nodiscard]] Clock::time_point accepted_at() const { return accepted_at_; }

 private:
  const Clock::time_point accepted_at_ = Clock::now();
};

class Acceptor {
 public:
  using Greeter = std::function<std::unique_ptr<Connection>(Descriptor socket)>;
  // A connection has this long to make its call before it can be closed to make way for another.
  static constexpr std::chrono::milliseconds kTimeToSpeak{250};

  Acceptor(const Listening& listening, size_t most_connections, Greeter greet);
  Acceptor(const Acceptor&) = delete;
  Acceptor& operator=(const Acceptor&) = delete;
  // Closes all connections.
  ~Acceptor();

  // No connection is accepted once this returns, and the open ones are wound up.
  void stop_accepting();
  [[nodiscard]] size_t connections() const { return count_; }
  // Has the thread look at its connections' interests again. From any thread.
  void wake() const;

 private:
  void run(const std::stop_token& stop);
  void accept_from(int listener);
  bool make_room();

  const std::vector<int> listeners_;
  const size_t most_connections_;
  const Greeter greet_;
  const Descriptor wakeup_;
  std::mutex accepting_mutex_;
  std::atomic<bool> accepting_ = true;
  std::atomic<size_t> count_ = 0;
  Clock::time_point paused_until_;
  std::list<std::unique_ptr<Connection>> connections_;
  std::jthread thread_;
};

// `most`, or fewer if so many connections of `descriptors_each` would take more than a third of the
// process's descriptors. So two listeners always leave a third for key files and the like.
size_t connection_limit(size_t most, size_t descriptors_each);

}  // namespace filprove::frontends
