#include "frontends/acceptor.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>

#include "base/error.h"
#include "base/log.h"

namespace filprove::frontends {
namespace {

using std::chrono::milliseconds;

// Sockets::mend may put another socket under a listener's number, which poll() does not notice.
constexpr milliseconds kLongestPoll{250};
// After a connection could not be taken. It waits in the system's queue meanwhile.
constexpr milliseconds kPause{50};

}  // namespace

Acceptor::Acceptor(const Listening& listening, size_t most_connections, Greeter greet)
    : listeners_(listening.descriptors),
      most_connections_(most_connections),
      greet_(std::move(greet)),
      wakeup_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!wakeup_) fail(Fault::kMachine, "cannot serve a socket: ", system_reason());
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

Acceptor::~Acceptor() {
  thread_.request_stop();
  wake();
}

void Acceptor::stop_accepting() {
  const std::scoped_lock lock(accepting_mutex_);
  accepting_ = false;
  wake();
}

void Acceptor::wake() const { eventfd_write(wakeup_.get(), 1); }

void Acceptor::run(const std::stop_token& stop) {
  std::vector<pollfd> events;
  std::vector<std::pair<size_t, Clock::time_point>> ends;  // of each connection's events and wait
  for (bool wound_up = false; !stop.stop_requested();) {
    if (!accepting_ && !std::exchange(wound_up, true)) {
      for (const auto& connection : connections_) connection->wind_up();
    }
    const bool paused = Clock::now() < paused_until_;
    Clock::time_point due = paused ? paused_until_ : Clock::now() + kLongestPoll;
    events = {{wakeup_.get(), POLLIN}};
    for (const int listener : listeners_) {
      events.emplace_back(wound_up || paused ? -1 : listener, POLLIN);
    }
    ends.clear();
    for (const auto& connection : connections_) {
      const Connection::Interest interest = connection->interest();
      std::ranges::copy_if(interest.events, std::back_inserter(events),
                           [](const pollfd& wanted) { return wanted.events != 0; });
      ends.emplace_back(events.size(), interest.due);
      due = std::min(due, interest.due);
    }
    const Clock::time_point before = Clock::now();
    poll(events.data(), events.size(),
         due <= before ? 0 : std::chrono::ceil<milliseconds>(due - before).count());
    eventfd_t wakeups = 0;
    if (events[0].revents != 0) eventfd_read(wakeup_.get(), &wakeups);

    const Clock::time_point now = Clock::now();
    size_t event = 1 + listeners_.size();
    auto connection = connections_.begin();
    for (const auto& [end, its_due] : ends) {
      bool ready = its_due <= now;
      for (; event < end; ++event) ready = ready || events[event].revents != 0;
      bool goes_on = !ready;
      try {
        goes_on = goes_on || (*connection)->advance();
      } catch (const std::exception& error) {
        log_warn("a connection was closed", {{"reason", error.what()}});
      }
      connection = goes_on ? std::next(connection) : connections_.erase(connection);
    }
    count_ = connections_.size();
    for (size_t i = 0; i < listeners_.size(); ++i) {
      if (events[1 + i].revents != 0) accept_from(listeners_[i]);
    }
  }
}

// Only a few at a time, so that a flood does not keep the thread from the open connections.
void Acceptor::accept_from(int listener) {
  const std::scoped_lock lock(accepting_mutex_);
  for (size_t taken = 0; accepting_ && taken <= most_connections_ / 8; ++taken) {
    pollfd waiting{listener, POLLIN};
    if (poll(&waiting, 1, 0) != 1) return;
    try {
      if (!make_room()) fail(Fault::kResource, "all ", most_connections_, " connections are busy");
      Descriptor socket(accept4(listener, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
      if (!socket && (errno == EAGAIN || errno == ECONNABORTED)) return;
      if (!socket) fail(Fault::kResource, system_reason());
      const int yes = 1;
      setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
      connections_.push_back(greet_(std::move(socket)));
      count_ = connections_.size();
    } catch (const std::exception& error) {
      if (Clock::now() > paused_until_ + std::chrono::seconds(10)) {
        log_warn("new connections have to wait", {{"reason", error.what()}});
      }
      paused_until_ = Clock::now() + kPause;
      return;
    }
  }
}

bool Acceptor::make_room() {
  if (connections_.size() < most_connections_) return true;
  const auto first = std::ranges::min_element(connections_, {}, [](const auto& connection) {
    return connection->dispensable_since().value_or(Clock::time_point::max());
  });
  if (!(*first)->dispensable_since()) return false;
  // Closing the next in line instead would let a flood push out established clients.
  if (Clock::now() < (*first)->accepted_at() + kTimeToSpeak) return false;
  connections_.erase(first);
  return true;
}

size_t connection_limit(size_t most, size_t descriptors_each) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return std::clamp<size_t>(limit.rlim_cur / 3 / descriptors_each, 1, most);
}

}  // namespace filprove::frontends
