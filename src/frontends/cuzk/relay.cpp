#include "frontends/cuzk/relay.h"

#include "frontends/cuzk/http2_tap.h"

namespace filprove::frontends {
namespace {

using std::chrono::seconds;

constexpr size_t kBufferBytes = 64 << 10;
constexpr int kTurnsAtOnce = 8;  // then the other connections get theirs
constexpr seconds kProgressInterval{10};
// A client that has just connected gets this long for its first call before the GOAWAY. Clients
// then hang up by themselves, and one that does not gets as long again for a call that it had sent.
constexpr seconds kLinger{1};

class Relay : public Connection {
 public:
  Relay(Transport client, Uploads& uploads, SocketPairs& pairs)
      : client_(std::move(client)), tap_(uploads, client_.peer()), pairs_(pairs) {}

  [[nodiscard]] Interest interest() const override {
    Interest interest{.due = has_more_ ? Clock::time_point::min() : next_check_};
    if (is_leaving_ && is_idle()) interest.due = std::min(interest.due, active_at_ + kLinger);
    if (needs_server()) interest.due = std::min(interest.due, next_attempt_);
    interest.events[0] = events_of(client_, to_server_, to_client_);
    if (server_) interest.events[1] = events_of(*server_, to_client_, to_server_);
    return interest;
  }

  bool advance() override {
    const bool was_idle = is_idle();
    has_more_ = true;
    for (int turn = 0; has_more_ && turn < kTurnsAtOnce; ++turn) {
      has_more_ = false;
      if (!receive(client_, &Http2Tap::from_client, to_server_)) return false;
      if (is_leaving_ && !told_to_go_) tell_to_go();
      if (needs_server()) connect_to_server();
      if (!server_) break;
      // If gRPC has hung up, its last answers are still to be read.
      if (!send(*server_, to_server_)) to_server_.clear();
      if (!receive(*server_, &Http2Tap::from_server, to_client_)) return false;
      if (!send(client_, to_client_)) return false;
    }
    const Clock::time_point now = Clock::now();
    if (!was_idle || !is_idle()) active_at_ = now;
    if (now >= next_check_) {
      next_check_ = now + kProgressInterval;
      tap_.check_progress();
      to_server_.shrink_to_fit();
      to_client_.shrink_to_fit();
    }
    return !told_to_go_ || !is_idle() || now < active_at_ + kLinger;
  }

  void wind_up() override {
    is_leaving_ = true;
    active_at_ = Clock::now();
    tell_to_go();
  }

  [[nodiscard]] std::optional<Clock::time_point> dispensable_since() const override {
    if (!is_idle()) return std::nullopt;
    // Those that have never made a call go first.
    return tap_.has_had_calls() ? active_at_ + std::chrono::years(1) : active_at_;
  }

 private:
  using Filter = void (Http2Tap::*)(std::string_view, std::string&);

  // Nothing is read from one side while the other has yet to take what was read before.
  static pollfd events_of(const Transport& side, const std::string& from, const std::string& to) {
    return {side.descriptor(), static_cast<short>((from.empty() ? side.read_event() : 0) |
                                                  (to.empty() ? 0 : side.write_event()))};
  }

  [[nodiscard]] bool is_idle() const { return tap_.open_calls() == 0 && to_client_.empty(); }

  [[nodiscard]] bool needs_server() const { return !server_ && !to_server_.empty(); }

  bool receive(Transport& side, Filter filter, std::string& out) {
    if (!out.empty()) return true;
    thread_local std::vector<char> buffer(kBufferBytes);
    const std::optional<size_t> count = side.read(buffer);
    if (!count) return false;
    (tap_.*filter)({buffer.data(), *count}, out);
    has_more_ = has_more_ || *count > 0;
    return true;
  }

  bool send(Transport& side, std::string& pending) {
    if (pending.empty()) return true;
    const std::optional<size_t> count = side.write(pending);
    if (!count) return false;
    pending.erase(0, *count);
    has_more_ = has_more_ || *count > 0;
    return true;
  }

  void tell_to_go() {
    if (!tap_.has_had_calls() && Clock::now() < active_at_ + kLinger) return;
    told_to_go_ = true;
    active_at_ = Clock::now();
    tap_.go_away(to_client_);
  }

  void connect_to_server() {
    next_attempt_ = Clock::now() + SocketPairs::kRetry;
    if (Descriptor socket = pairs_.open()) server_.emplace(std::move(socket));
  }

  Transport client_;
  std::optional<Transport> server_;
  Http2Tap tap_;
  SocketPairs& pairs_;
  std::string to_server_;
  std::string to_client_;
  bool has_more_ = false;  // TLS may hold bytes that poll() knows nothing of
  bool is_leaving_ = false;
  bool told_to_go_ = false;
  Clock::time_point next_attempt_;  // to open a pair
  Clock::time_point active_at_ = Clock::now();
  Clock::time_point next_check_ = active_at_ + kProgressInterval;
};

}  // namespace

std::unique_ptr<Connection> make_relay(Transport client, Uploads& uploads, SocketPairs& pairs) {
  return std::make_unique<Relay>(std::move(client), uploads, pairs);
}

}  // namespace filprove::frontends
