#include "frontends/http_server.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <curl/curl.h>
#include <fcntl.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/buffer_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include "base/bytes.h"
#include "base/error.h"
#include "base/log.h"
#include "base/mutex.h"
#include "frontends/acceptor.h"

namespace filprove::frontends {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;
using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr size_t kMaxHeadBytes = 32 * kKiB;
constexpr size_t kChunkBytes = 64 * kKiB;
constexpr size_t kSpareBytes = kKiB;
// While unread answers hold this much, only small ones are given.
constexpr size_t kMaxUnreadBytes = 32 * kMiB;
constexpr size_t kSmallAnswerBytes = 128 * kKiB;

constexpr seconds kTimeForHead{10};
constexpr seconds kTimeForBody{600};
constexpr seconds kTimeForAnswer{60};
constexpr seconds kTimeToLinger{10};
constexpr seconds kTimeToWindUp{1};
// A call that is under way makes way for a new one only after its client has stalled this long.
constexpr seconds kStall{1};
// How often deadlines and hang-ups are looked for.
constexpr milliseconds kTick{100};

std::string percent_decoded(std::string_view text) {
  int size = 0;
  const std::unique_ptr<char, void (*)(void*)> bytes(
      curl_easy_unescape(nullptr, std::string(text).c_str(), 0, &size), curl_free);
  return {bytes.get(), static_cast<size_t>(size)};
}

HttpRequest request_of(const http::request_header<>& head) {
  HttpRequest request{.method = head.method_string()};
  const std::pair<std::string, std::string> target =
      absl::StrSplit(std::string_view(head.target()), absl::MaxSplits('?', 1));
  request.path = percent_decoded(target.first);
  const std::string query = absl::StrReplaceAll(target.second, {{"+", " "}});
  for (const std::string_view part : absl::StrSplit(query, '&', absl::SkipEmpty())) {
    const std::pair<std::string, std::string> pair = absl::StrSplit(part, absl::MaxSplits('=', 1));
    request.parameters.emplace(percent_decoded(pair.first), percent_decoded(pair.second));
  }
  for (const auto& field : head) {
    request.headers.emplace(absl::AsciiStrToLower(std::string_view(field.name_string())),
                            field.value());
  }
  return request;
}

HttpResponse refusal(int status, std::string_view cause) { return {status, concat(cause, '\n')}; }

// How calls reach the server's threads for as long as it has any.
class Mailbox {
 public:
  using Task = std::function<void()>;

  Mailbox(asio::io_context& loop, asio::thread_pool& workers) : loop_(loop), workers_(workers) {}

  void to_loop(Task task) {
    const Lock lock(mutex_);
    if (is_open_) asio::post(loop_, std::move(task));
  }
  void to_workers(Task task) {
    const Lock lock(mutex_);
    if (is_open_) asio::post(workers_, std::move(task));
  }
  void close() {
    const Lock lock(mutex_);
    is_open_ = false;
  }

 private:
  asio::io_context& loop_;
  asio::thread_pool& workers_;
  Mutex mutex_;
  bool is_open_ GUARDED_BY(mutex_) = true;
};

// What the exchanges of one server share. Only its thread uses this.
struct Shared {
  HttpServer::Handler handler;
  std::shared_ptr<Mailbox> mailbox;
  std::function<void()> on_close;
  size_t unread_bytes = 0;
  bool is_winding_up = false;
  std::vector<char> discarded = std::vector<char>(kChunkBytes);
};

// One connection. Only the server's thread uses it.
class Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  Exchange(Shared& shared, tcp::socket socket) : shared_(shared), socket_(std::move(socket)) {
    parser_.header_limit(kMaxHeadBytes);
    parser_.body_limit(boost::none);
  }

  void start() {
    enter(State::kHead, kTimeForHead);
    http::async_read_header(socket_, buffer_, parser_, next(&Exchange::on_head));
  }

  void read_body(size_t max_bytes, std::function<void(HttpBody&)> then, milliseconds max_silence) {
    if (state_ != State::kHandling) return;
    max_body_bytes_ = max_bytes;
    then_ = std::move(then);
    max_silence_ = max_silence;
    enter(State::kBody, kTimeForBody);
    if (std::exchange(expects_continue_, false)) {
      error_code ignored;  // the read will meet it too
      socket_.send(asio::buffer(std::string_view("HTTP/1.1 100 Continue\r\n\r\n")), 0, ignored);
    }
    if (announced_ && *announced_ <= max_bytes) body_.bytes.reserve(*announced_ + kSpareBytes);
    buffer_.reserve(kChunkBytes);
    continue_body();
  }

  void respond(HttpResponse response) {
    if (state_ > State::kBody) return;
    if (response.body.size() > kSmallAnswerBytes && shared_.unread_bytes > kMaxUnreadBytes) {
      response = refusal(503, "too many answers are waiting unread");
    }
    cancel_reading();
    enter(State::kAnswering, kTimeForAnswer);
    then_ = nullptr;
    body_ = {};
    answer_.result(response.status);
    answer_.keep_alive(false);
    answer_.set(http::field::content_type, response.content_type);
    answer_.set(http::field::cache_control, "no-store");
    answer_.set("X-Content-Type-Options", "nosniff");
    for (const auto& [name, value] : response.headers) answer_.set(name, value);
    answer_.content_length(response.body.size());
    if (parser_.get().method() != http::verb::head) answer_.body() = std::move(response.body);
    shared_.unread_bytes += answer_.body().size();
    http::async_write(socket_, answer_, next(&Exchange::on_answered));
  }

  void respond_after(milliseconds delay, HttpResponse response) {
    fallback_ = std::move(response);
    fallback_due_ = Clock::now() + delay;
  }

  void tick(Clock::time_point now) {
    if (fallback_ && now >= fallback_due_) respond(*std::exchange(fallback_, std::nullopt));
    if (state_ == State::kHandling) {
      // Asio cannot wait for a hang-up behind bytes that are not read yet.
      pollfd events{socket_.native_handle(), POLLRDHUP};
      if (poll(&events, 1, 0) == 1) hung_up_.request_stop();
    } else if (state_ == State::kBody) {
      if (now < deadline_ && now < last_progress_ + max_silence_) return;
      cancel_reading();
      end_body(concat("the request stalled after ", body_.bytes.size(), " bytes"));
    } else if (now >= deadline_ && state_ == State::kHead && parser_.got_some()) {
      respond(refusal(408, "the request's headers did not come in time"));
    } else if (now >= deadline_) {
      close();
    }
  }

  void wind_up() {
    if (state_ != State::kBody) deadline_ = std::min(deadline_, Clock::now() + kTimeToWindUp);
  }

  // From when it may be closed to make way for another.
  [[nodiscard]] Clock::time_point dispensable_from() const {
    if (state_ == State::kHandling) return Clock::time_point::max();
    const bool is_under_way = state_ == State::kBody || state_ == State::kAnswering;
    return last_progress_ + (is_under_way ? kStall : Acceptor::kTimeToSpeak);
  }

  [[nodiscard]] bool is_closed() const { return state_ == State::kClosed; }

  void close() {
    if (is_closed()) return;
    state_ = State::kClosed;
    error_code ignored;
    std::ignore = socket_.close(ignored);
    shared_.unread_bytes -= answer_.body().size();
    hung_up_.request_stop();
    then_ = nullptr;
    shared_.on_close();
  }

  // Runs a handler's code, whose failure must end only its own call.
  void guarded(const std::function<void()>& code) {
    try {
      code();
    } catch (const std::exception& error) {
      respond(refusal(500, error.what()));
    }
  }

 private:
  enum class State : uint8_t { kHead, kHandling, kBody, kAnswering, kLingering, kClosed };

  void enter(State state, Clock::duration time_allowed = {}) {
    state_ = state;
    last_progress_ = Clock::now();
    deadline_ = last_progress_ + time_allowed;
    if (shared_.is_winding_up) wind_up();
  }

  // A completion handler that does nothing if the exchange has moved on meanwhile.
  std::function<void(error_code, size_t)> next(void (Exchange::*step)(error_code)) {
    return [self = shared_from_this(), state = state_, step](error_code error, size_t /*bytes*/) {
      if (self->state_ == state) self->guarded([&] { (*self.*step)(error); });
    };
  }

  void cancel_reading() {
    error_code ignored;
    std::ignore = socket_.cancel(ignored);
  }

  void on_head(error_code error);

  void continue_body() {
    if (parser_.is_done() || body_.bytes.size() > max_body_bytes_ || !body_.problem.empty()) {
      end_body(body_.problem);
      return;
    }
    chunk_.resize(std::min(kChunkBytes - 1, max_body_bytes_ - body_.bytes.size()) + 1);
    parser_.get().body() = {chunk_.data(), chunk_.size()};
    http::async_read_some(socket_, buffer_, parser_, next(&Exchange::on_body));
  }

  void on_body(error_code error) {
    body_.bytes.append(chunk_.data(), chunk_.size() - parser_.get().body().size);
    last_progress_ = Clock::now();
    if (error && error != http::error::need_buffer) {
      body_.problem =
          concat("the request broke off after ", body_.bytes.size(), " bytes: ", error.message());
    }
    continue_body();
  }

  void end_body(std::string problem) {
    enter(State::kHandling);
    body_.problem = std::move(problem);
    body_.is_whole =
        body_.problem.empty() && parser_.is_done() && body_.bytes.size() <= max_body_bytes_;
    const auto then = std::exchange(then_, nullptr);
    guarded([&] { then(body_); });
  }

  // Closing a socket with unread bytes would reset it, and the client might lose the answer.
  void on_answered(error_code error) {
    shared_.unread_bytes -= std::exchange(answer_.body(), {}).size();
    if (!error) std::ignore = socket_.shutdown(tcp::socket::shutdown_send, error);
    enter(State::kLingering, kTimeToLinger);
    linger(error);
  }

  void linger(error_code error) {
    if (error) {
      close();
      return;
    }
    socket_.async_read_some(asio::buffer(shared_.discarded), next(&Exchange::linger));
  }

  Shared& shared_;
  tcp::socket socket_;
  State state_ = State::kHead;
  Clock::time_point last_progress_;
  Clock::time_point deadline_;
  std::stop_source hung_up_;

  boost::beast::flat_buffer buffer_;
  http::request_parser<http::buffer_body> parser_;
  std::optional<uint64_t> announced_;
  bool expects_continue_ = false;
  std::vector<char> chunk_;
  HttpBody body_;
  size_t max_body_bytes_ = 0;
  milliseconds max_silence_{};
  std::function<void(HttpBody&)> then_;

  http::response<http::string_body> answer_;
  std::optional<HttpResponse> fallback_;
  Clock::time_point fallback_due_;
};

// A handler's end of an exchange. It does everything by a message to the server's threads.
class Call : public HttpCall, public std::enable_shared_from_this<Call> {
 public:
  Call(HttpRequest request, std::stop_token hung_up, std::weak_ptr<Exchange> exchange,
       std::shared_ptr<Mailbox> mailbox)
      : request_(std::move(request)),
        hung_up_(std::move(hung_up)),
        exchange_(std::move(exchange)),
        mailbox_(std::move(mailbox)) {}
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() override {
    tell([](Exchange& exchange) { exchange.respond(refusal(500, "the call was dropped")); });
  }

  [[nodiscard]] const HttpRequest& request() const override { return request_; }
  [[nodiscard]] std::stop_token hung_up() const override { return hung_up_; }

  void read_body(size_t max_bytes, std::function<void(HttpBody&)> then,
                 Duration max_silence) override {
    tell([=, then = std::move(then)](Exchange& exchange) mutable {
      exchange.read_body(max_bytes, std::move(then), max_silence);
    });
  }
  void offload(std::function<void()> task) override {
    mailbox_->to_workers([self = shared_from_this(), task = std::move(task)] {
      try {
        task();
      } catch (const std::exception& error) {
        self->respond(refusal(500, error.what()));
      }
    });
  }
  void respond(HttpResponse response) override {
    tell([response = std::move(response)](Exchange& exchange) mutable {
      exchange.respond(std::move(response));
    });
  }
  void respond_after(Duration delay, HttpResponse response) override {
    tell([delay, response = std::move(response)](Exchange& exchange) mutable {
      exchange.respond_after(delay, std::move(response));
    });
  }

 private:
  void tell(std::function<void(Exchange&)> step) {
    mailbox_->to_loop([weak = exchange_, step = std::move(step)] {
      if (const auto exchange = weak.lock()) exchange->guarded([&] { step(*exchange); });
    });
  }

  const HttpRequest request_;
  const std::stop_token hung_up_;
  const std::weak_ptr<Exchange> exchange_;
  const std::shared_ptr<Mailbox> mailbox_;
};

void Exchange::on_head(error_code error) {
  if (error == http::error::header_limit) {
    respond(refusal(431, "the request's headers are longer than " + format_size(kMaxHeadBytes)));
  } else if (error && parser_.got_some()) {
    respond(refusal(400, "the request is not HTTP: " + error.message()));
  } else if (error) {
    close();
  } else {
    enter(State::kHandling);
    if (const auto length = parser_.content_length()) announced_ = *length;
    HttpRequest request = request_of(parser_.get());
    request.content_length = announced_;
    request.peer = socket_.remote_endpoint(error).address().to_string();
    expects_continue_ = absl::AsciiStrToLower(request.header("expect")) == "100-continue";
    const auto call = std::make_shared<Call>(std::move(request), hung_up_.get_token(),
                                             weak_from_this(), shared_.mailbox);
    guarded([&] { shared_.handler(call); });
  }
}

std::string value_in(const std::map<std::string, std::string>& values, const std::string& name) {
  const auto found = values.find(name);
  return found == values.end() ? "" : found->second;
}

}  // namespace

std::string HttpRequest::header(const std::string& name) const { return value_in(headers, name); }

std::string HttpRequest::parameter(const std::string& name) const {
  return value_in(parameters, name);
}

// Accepts connections, keeps them within their limit, and owns the threads.
class HttpServer::Loop {
 public:
  Loop(const Listening& listening, HttpLimits limits, Handler handler)
      : workers_(limits.workers),
        shared_{std::move(handler), std::make_shared<Mailbox>(io_, workers_), [this] { --count_; }},
        max_connections_(limits.connections) {
    // Copies, because Asio closes what it is given.
    for (const int descriptor : listening.descriptors) {
      wait_for_clients(listeners_.emplace_back(io_, fcntl(descriptor, F_DUPFD_CLOEXEC, 0)));
    }
    tick();
    thread_ = std::jthread([this] { io_.run(); });
  }
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop() {
    shared_.mailbox->close();
    asio::post(io_, [this] {
      for (const auto& exchange : exchanges_) exchange->close();
      io_.stop();
    });
    thread_.join();
    workers_.stop();
    workers_.join();
  }

  void stop_accepting() {
    const Lock lock(accepting_mutex_);
    is_accepting_ = false;
    asio::post(io_, [this] {
      shared_.is_winding_up = true;
      for (const auto& exchange : exchanges_) exchange->wind_up();
    });
  }

  [[nodiscard]] size_t connections() const { return count_; }

 private:
  using Listener = asio::posix::stream_descriptor;

  void wait_for_clients(Listener& listener) {
    listener.async_wait(Listener::wait_read, [this, &listener](error_code /*error*/) {
      if (accept_from(listener)) {
        wait_for_clients(listener);
      } else {
        paused_.push_back(&listener);
      }
    });
  }

  // Returns false if the client has to wait in the system's queue, or is another daemon's.
  bool accept_from(Listener& listener) {
    const Lock lock(accepting_mutex_);
    if (!is_accepting_) return false;
    // Another process that shares the socket may have taken the client.
    if (pollfd waiting{listener.native_handle(), POLLIN}; poll(&waiting, 1, 0) != 1) return true;
    try {
      if (!make_room()) fail(Fault::kResource, "all ", max_connections_, " connections are busy");
      Descriptor client(accept4(listener.native_handle(), nullptr, nullptr, SOCK_CLOEXEC));
      if (!client && (errno == EAGAIN || errno == ECONNABORTED)) return true;
      if (!client) fail(Fault::kResource, system_reason());
      // The family matters only to a socket that Asio opens itself.
      tcp::socket socket(io_, tcp::v4(), client.get());
      client.release();
      error_code ignored;
      std::ignore = socket.set_option(tcp::no_delay(true), ignored);
      exchanges_.push_back(std::make_shared<Exchange>(shared_, std::move(socket)));
      ++count_;
      exchanges_.back()->start();
      return true;
    } catch (const std::exception& error) {
      if (Clock::now() > std::exchange(last_pause_, Clock::now()) + seconds(10)) {
        log_warn("new connections have to wait", {{"reason", error.what()}});
      }
      return false;
    }
  }

  bool make_room() {
    std::erase_if(exchanges_, [](const auto& exchange) { return exchange->is_closed(); });
    if (exchanges_.size() < max_connections_) return true;
    const auto first = *std::ranges::min_element(exchanges_, {}, &Exchange::dispensable_from);
    if (first->dispensable_from() > Clock::now()) return false;
    first->close();
    return true;
  }

  void tick() {
    for (const auto& exchange : exchanges_) exchange->tick(Clock::now());
    std::erase_if(exchanges_, [](const auto& exchange) { return exchange->is_closed(); });
    if (!shared_.is_winding_up) {
      for (Listener* listener : std::exchange(paused_, {})) wait_for_clients(*listener);
    }
    timer_.expires_after(kTick);
    timer_.async_wait([this](error_code /*error*/) { tick(); });
  }

  asio::io_context io_;
  asio::thread_pool workers_;
  Shared shared_;
  const size_t max_connections_;
  asio::steady_timer timer_{io_};
  std::list<Listener> listeners_;
  std::vector<Listener*> paused_;
  Clock::time_point last_pause_;
  std::vector<std::shared_ptr<Exchange>> exchanges_;
  std::atomic<size_t> count_ = 0;
  Mutex accepting_mutex_;
  bool is_accepting_ GUARDED_BY(accepting_mutex_) = true;
  std::jthread thread_;
};

HttpServer::HttpServer(const Listening& listening, HttpLimits limits, Handler handler)
    : loop_(std::make_unique<Loop>(listening, limits, std::move(handler))) {}

HttpServer::~HttpServer() = default;

void HttpServer::stop_accepting() { loop_->stop_accepting(); }

size_t HttpServer::connections() const { return loop_->connections(); }

}  // namespace filprove::frontends
