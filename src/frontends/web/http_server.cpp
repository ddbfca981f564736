#include "frontends/web/http_server.h"

#include <httplib.h>

#include "base/bytes.h"
#include "frontends/acceptor.h"

namespace filprove::frontends {
namespace {

using std::chrono::seconds;

constexpr size_t kThreads = 4;
constexpr size_t kMaxConnections = 512;
constexpr size_t kMaxRequestBytes = 32 * kKiB;
constexpr seconds kTimeToAsk{10};
constexpr seconds kTimeToRead{60};
constexpr seconds kTimeToWindUp{1};
// While unread answers hold this much, only small ones are given.
constexpr size_t kMaxUnreadBytes = 32 * kMiB;
constexpr size_t kSmallAnswerBytes = 128 * kKiB;
constexpr std::string_view kBusy =
    "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nContent-Length: 36\r\n\r\n"
    "too many answers are waiting unread\n";

class MemoryStream : public httplib::Stream {
 public:
  explicit MemoryStream(std::string_view request) : request_(request) {}

  [[nodiscard]] bool is_readable() const override { return true; }
  [[nodiscard]] bool wait_readable() const override { return true; }
  [[nodiscard]] bool wait_writable() const override { return true; }
  ssize_t read(char* to, size_t size) override {
    const size_t count = request_.copy(to, size);
    request_.remove_prefix(count);
    return static_cast<ssize_t>(count);
  }
  ssize_t write(const char* from, size_t size) override {
    answer.append(from, size);
    return static_cast<ssize_t>(size);
  }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  [[nodiscard]] socket_t socket() const override { return INVALID_SOCKET; }
  [[nodiscard]] time_t duration() const override { return 0; }

  std::string answer;

 private:
  std::string_view request_;
};

class Router : public httplib::Server {
 public:
  // The library streams no content while it believes that it has no socket.
  explicit Router(int listener) { svr_sock_ = listener; }

  std::string answer(std::string_view request) {
    MemoryStream stream(request);
    bool closed = false;
    process_request(stream, "", 0, "", 0, /*close_connection=*/true, closed, nullptr);
    return std::move(stream.answer);
  }
};

// Passes from a handler's thread to the acceptor's.
struct Answer {
  explicit Answer(std::atomic<size_t>& all_unread) : unread(all_unread) {}
  Answer(const Answer&) = delete;
  Answer& operator=(const Answer&) = delete;
  ~Answer() { unread -= bytes.size(); }

  void set(std::string made) {
    bytes = made.size() > kSmallAnswerBytes && unread > kMaxUnreadBytes ? std::string(kBusy)
                                                                        : std::move(made);
    unread += bytes.size();
    is_ready = true;
  }

  std::atomic<size_t>& unread;
  std::string bytes;
  std::atomic<bool> is_ready = false;
};

}  // namespace

struct HttpServer::Running {
  Running(int listener, std::vector<std::string> quick)
      : router(listener), quick_paths(std::move(quick)) {}
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running() { pool.shutdown(); }

  [[nodiscard]] bool is_quick(std::string_view request) const {
    request.remove_prefix(request.find(' ') + 1);
    const std::string_view path = request.substr(0, request.find_first_of(" ?"));
    return std::ranges::find(quick_paths, path) != quick_paths.end();
  }

  Router router;
  const std::vector<std::string> quick_paths;
  std::atomic<size_t> unread = 0;
  httplib::ThreadPool pool{kThreads, kThreads, kMaxConnections};
  std::optional<Acceptor> acceptor;
};

// One request and its answer, after which the connection closes.
class HttpServer::Exchange : public Connection {
 public:
  Exchange(Running& server, Descriptor socket) : server_(server), socket_(std::move(socket)) {}

  [[nodiscard]] Interest interest() const override {
    Interest interest{.due = deadline_};
    if (!answer_) interest.events[0] = {socket_.get(), POLLIN};
    if (answer_ && answer_->is_ready) interest.events[0] = {socket_.get(), POLLOUT};
    return interest;
  }

  bool advance() override {
    if (!answer_ && !receive()) return false;
    if (answer_ && answer_->is_ready && !send()) return false;
    return Clock::now() < deadline_;
  }

  void wind_up() override { deadline_ = std::min(deadline_, Clock::now() + kTimeToWindUp); }

  [[nodiscard]] std::optional<Clock::time_point> dispensable_since() const override {
    return deadline_;
  }

 private:
  bool receive() {
    std::array<char, 4096> buffer{};
    const ssize_t count = recv(socket_.get(), buffer.data(), buffer.size(), 0);
    if (count <= 0) return count < 0 && errno == EAGAIN;
    request_.append(buffer.data(), count);
    const bool is_whole = request_.find("\r\n\r\n") != std::string::npos ||
                          request_.find("\n\n") != std::string::npos;
    if (is_whole || request_.size() > kMaxRequestBytes) start_answer();
    return true;
  }

  void start_answer() {
    answer_ = std::make_shared<Answer>(server_.unread);
    deadline_ = Clock::now() + kTimeToRead;
    if (server_.is_quick(request_)) {
      answer_->set(server_.router.answer(request_));
      return;
    }
    const bool queued = server_.pool.enqueue(
        [&server = server_, request = std::move(request_), wanted = std::weak_ptr(answer_)] {
          const std::shared_ptr<Answer> answer = wanted.lock();
          if (!answer) return;
          answer->set(server.router.answer(request));
          server.acceptor->wake();
        });
    if (!queued) answer_->set(std::string(kBusy));
  }

  bool send() {
    const std::string_view rest = std::string_view(answer_->bytes).substr(sent_);
    const ssize_t count = ::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (count < 0) return errno == EAGAIN;
    sent_ += count;
    return sent_ < answer_->bytes.size();
  }

  Running& server_;
  Descriptor socket_;
  Clock::time_point deadline_ = Clock::now() + kTimeToAsk;
  std::string request_;
  std::shared_ptr<Answer> answer_;
  size_t sent_ = 0;
};

HttpServer::HttpServer(const Listening& listening,
                       const std::function<void(httplib::Server&)>& add_routes,
                       std::vector<std::string> quick_paths)
    : running_(std::make_unique<Running>(listening.descriptors.front(), std::move(quick_paths))) {
  running_->router.set_payload_max_length(0);
  add_routes(running_->router);
  running_->acceptor.emplace(listening, connection_limit(kMaxConnections, 1),
                             [&server = *running_](Descriptor socket) {
                               return std::make_unique<Exchange>(server, std::move(socket));
                             });
}

HttpServer::~HttpServer() = default;

void HttpServer::stop_accepting() { running_->acceptor->stop_accepting(); }

size_t HttpServer::connections() const { return running_->acceptor->connections(); }

}  // namespace filprove::frontends
