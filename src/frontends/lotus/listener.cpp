#include "frontends/lotus/listener.h"

#include <httplib.h>

#include "base/bytes.h"
#include "base/error.h"
#include "base/log.h"

namespace filprove::frontends::lotus {
namespace {

using std::chrono::seconds;

constexpr size_t kMaxConnections = 256;
constexpr size_t kMaxHeadBytes = 32 * kKiB;
constexpr size_t kKeptOfLongBody = 4 * kKiB;
// Lets a parser pad the body without copying it.
constexpr size_t kSpareBytes = kKiB;
constexpr seconds kTimeForHead{10};
constexpr seconds kTimeForBody{600};
constexpr seconds kTimeForReply{10};

// A socket that does not block, made to wait until a deadline.
class SocketStream : public httplib::Stream {
 public:
  SocketStream(int socket, std::string_view already_read) : socket_(socket), head_(already_read) {}

  void allow(seconds time) { deadline_ = Clock::now() + time; }

  [[nodiscard]] bool is_readable() const override { return !head_.empty(); }
  [[nodiscard]] bool wait_readable() const override { return is_readable() || wait(POLLIN); }
  [[nodiscard]] bool wait_writable() const override { return wait(POLLOUT); }
  ssize_t read(char* to, size_t size) override {
    if (head_.empty()) return wait(POLLIN) ? recv(socket_, to, size, 0) : -1;
    const size_t count = head_.copy(to, size);
    head_.remove_prefix(count);
    return static_cast<ssize_t>(count);
  }
  ssize_t write(const char* from, size_t size) override {
    return wait(POLLOUT) ? send(socket_, from, size, MSG_NOSIGNAL) : -1;
  }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  [[nodiscard]] socket_t socket() const override { return socket_; }
  [[nodiscard]] time_t duration() const override { return 0; }

  // Closing a socket with unread bytes would reset it, and the client might lose the reply.
  void linger() {
    shutdown(socket_, SHUT_WR);
    std::string unwanted(64 * kKiB, '\0');
    while (read(unwanted.data(), unwanted.size()) > 0) {
    }
  }

 private:
  [[nodiscard]] bool wait(short event) const {
    for (;;) {
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline_ - Clock::now());
      if (left.count() <= 0) return false;
      pollfd wanted{socket_, event};
      const int ready = poll(&wanted, 1, static_cast<int>(left.count()));
      if (ready >= 0 || errno != EINTR) return ready == 1;
    }
  }

  int socket_;
  std::string_view head_;
  Clock::time_point deadline_ = Clock::now() + kTimeForReply;
};

bool read_body(const httplib::Request& request, const httplib::ContentReader& reader,
               std::string& body, size_t most_bytes) {
  if (request.is_multipart_form_data()) fail(Fault::kInput, "the request is a form, not JSON");
  const size_t announced = request.get_header_value_u64("Content-Length");
  bool fits = announced <= most_bytes;
  if (fits) body.reserve(announced + kSpareBytes);
  const bool is_whole = reader([&](const char* bytes, size_t count) {
    fits = fits && body.size() + count <= most_bytes;
    if (fits || body.size() < kKeptOfLongBody) body.append(bytes, count);
    return true;
  });
  if (!is_whole) fail(Fault::kInput, "the request broke off after ", body.size(), " bytes");
  return fits;
}

class Router : public httplib::Server {
 public:
  void serve(SocketStream& stream, const Listener::Handler& handler, const std::stop_token& stop) {
    set_payload_max_length(SIZE_MAX);
    Post(".*", [&](const httplib::Request& request, httplib::Response& response,
                   const httplib::ContentReader& reader) {
      const auto read = [&](std::string& body, size_t most_bytes) {
        stream.allow(kTimeForBody);
        return read_body(request, reader, body, most_bytes);
      };
      HttpReply reply =
          handler({request.path, request.get_header_value("Authorization"), read, stop});
      stream.allow(kTimeForReply);
      response.status = reply.status;
      response.set_content(std::move(reply.json), "application/json");
    });
    // The library would read the body of any other method into memory.
    set_pre_routing_handler([](const httplib::Request& request, httplib::Response& response) {
      if (request.method == "POST") return HandlerResponse::Unhandled;
      response.status = 405;
      return HandlerResponse::Handled;
    });
    bool closed = false;
    process_request(stream, "", 0, "", 0, /*close_connection=*/true, closed, nullptr);
  }
};

}  // namespace

// One call, after which the connection closes. So the next one finds a daemon that has replaced
// this.
class Listener::Exchange : public Connection {
 public:
  Exchange(Listener& listener, Descriptor socket)
      : listener_(listener), socket_(std::move(socket)) {}
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange() override { shutdown(socket_.get(), SHUT_RDWR); }

  [[nodiscard]] Interest interest() const override {
    Interest interest;
    if (!thread_.joinable()) {
      interest.events[0] = {socket_.get(), POLLIN};
      interest.due = deadline_;
    } else if (is_done_) {
      interest.due = {};
    } else if (!has_hung_up_) {
      interest.events[0] = {socket_.get(), POLLRDHUP};
    }
    return interest;
  }

  bool advance() override {
    if (!thread_.joinable()) return receive_head();
    has_hung_up_ = true;
    thread_.request_stop();
    return !is_done_;
  }

  void wind_up() override { deadline_ = std::min(deadline_, Clock::now() + seconds(1)); }

  [[nodiscard]] std::optional<Clock::time_point> dispensable_since() const override {
    return thread_.joinable() ? std::nullopt : std::optional(deadline_);
  }

 private:
  bool receive_head() {
    std::array<char, 4096> buffer{};
    const ssize_t count = recv(socket_.get(), buffer.data(), buffer.size(), 0);
    if (count == 0 || (count < 0 && errno != EAGAIN)) return false;
    if (count > 0) head_.append(buffer.data(), count);
    if (head_.find("\r\n\r\n") == std::string::npos) {
      return head_.size() <= kMaxHeadBytes && Clock::now() < deadline_;
    }
    thread_ = std::jthread([this](const std::stop_token& stop) {
      try {
        SocketStream stream(socket_.get(), head_);
        Router().serve(stream, listener_.handler_, stop);
        stream.linger();
      } catch (const std::exception& error) {
        log_warn("a connection was closed", {{"reason", error.what()}});
      }
      is_done_ = true;
      listener_.acceptor_.wake();
    });
    return true;
  }

  Listener& listener_;
  Descriptor socket_;
  Clock::time_point deadline_ = Clock::now() + kTimeForHead;
  std::string head_;
  bool has_hung_up_ = false;
  std::atomic<bool> is_done_ = false;
  std::jthread thread_;
};

Listener::Listener(const Listening& listening, Handler handler)
    : handler_(std::move(handler)),
      // A call holds a connection to the miner too, and libcurl has descriptors of its own.
      acceptor_(listening, connection_limit(kMaxConnections, 4), [this](Descriptor socket) {
        return std::make_unique<Exchange>(*this, std::move(socket));
      }) {}

}  // namespace filprove::frontends::lotus
