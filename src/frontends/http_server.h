// The HTTP/1.1 server of the status page and of the Lotus worker.
//
// One thread moves all bytes, so an idle or slow client holds only a descriptor. A handler sees the
// head of a request first, reads the body only if it wants to, and answers whenever it likes. Each
// connection carries one call, so a client's next call finds a daemon that has replaced this one.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "frontends/sockets.h"

namespace filprove::frontends {

struct HttpRequest {
  // Both return an empty string for one that was not sent. A header's name is in lower case.
  [[nodiscard]] std::string header(const std::string& name) const;
  [[nodiscard]] std::string parameter(const std::string& name) const;

  std::string method;
  std::string path;  // decoded, and without the query
  std::map<std::string, std::string> parameters;
  std::map<std::string, std::string> headers;
  std::optional<uint64_t> content_length;  // as announced; nothing if the body is chunked or absent
  std::string peer;                        // the client's IP address
};

struct HttpResponse {
  int status = 200;
  std::string body;
  std::string content_type = "text/plain; charset=utf-8";
  std::vector<std::pair<std::string, std::string>> headers;
};

struct HttpBody {
  // What has come so far. If the length was announced, a whole body has 1 KiB of spare capacity, so
  // that a parser can pad it without a copy.
  std::string bytes;
  bool is_whole = false;  // if not, and there is no problem, it is longer than was asked for
  std::string problem;    // why no more of it will come
};

// One request and its answer. Its methods never wait, and are safe from any thread, even after the
// server has gone. A call that is dropped without an answer gets status 500.
class HttpCall {
 public:
  using Duration = std::chrono::milliseconds;
  static constexpr Duration kMaxSilence = std::chrono::seconds(30);

  HttpCall() = default;
  HttpCall(const HttpCall&) = delete;
  HttpCall& operator=(const HttpCall&) = delete;
  virtual ~HttpCall() = default;

  [[nodiscard]] virtual const HttpRequest& request() const = 0;
  // Is stopped when the client hangs up, the connection ends, or the server is destroyed.
  [[nodiscard]] virtual std::stop_token hung_up() const = 0;

  // Reads until the body is whole, is longer than `max_bytes`, or the client has sent nothing for
  // `max_silence`. Then `then` runs on the server's thread, and must not wait. It may move the
  // bytes away, or leave them and call this again with a larger limit.
  virtual void read_body(size_t max_bytes, std::function<void(HttpBody&)> then,
                         Duration max_silence = kMaxSilence) = 0;
  // Runs `task` on one of the server's workers, where it may wait. An exception gives status 500.
  virtual void offload(std::function<void()> task) = 0;
  // The first answer counts. What is left of the body is discarded.
  virtual void respond(HttpResponse response) = 0;
  // The answer to give if there has been no other after `delay`.
  virtual void respond_after(Duration delay, HttpResponse response) = 0;
};

struct HttpLimits {
  // At this many, a connection that waits for its client makes way for a new one. One that waits
  // for its handler never does, so a handler must keep fewer calls than this.
  size_t connections = 512;
  size_t workers = 4;
};

class HttpServer {
 public:
  // Runs on the server's thread, and must not wait. An exception gives status 500. The server
  // itself refuses a malformed head (400), a late one (408) and one over 32 KiB (431).
  using Handler = std::function<void(const std::shared_ptr<HttpCall>&)>;

  HttpServer(const Listening& listening, HttpLimits limits, Handler handler);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  // Closes all connections, and waits for the tasks that have begun. No callback runs afterwards.
  ~HttpServer();

  // No connection is accepted once this returns. Calls that have sent their head are served to the
  // end, and other connections get a second to send theirs.
  void stop_accepting();
  [[nodiscard]] size_t connections() const;

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace filprove::frontends
