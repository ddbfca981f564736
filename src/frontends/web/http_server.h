// An HTTP server for requests without a body, which idle and slow clients cannot hold up.
//
// cpp-httplib gives each connection a thread from its first byte to its last. Here it sees a
// request only once all of it has come, and writes its answer into memory; an Acceptor moves the
// bytes.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "frontends/sockets.h"

namespace httplib {
class Server;
}

namespace filprove::frontends {

class HttpServer {
 public:
  // The handlers of `quick_paths` must never wait: they do not queue behind other requests.
  HttpServer(const Listening& listening, const std::function<void(httplib::Server&)>& add_routes,
             std::vector<std::string> quick_paths);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();

  // Connections that are open get a moment to finish.
  void stop_accepting();
  [[nodiscard]] size_t connections() const;

 private:
  struct Running;
  class Exchange;
  std::unique_ptr<Running> running_;
};

}  // namespace filprove::frontends
