// An HTTP server for calls with large bodies and long answers. A client gets a thread only once its
// headers have come, and its body is read only if the handler asks for it.
#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "frontends/acceptor.h"

namespace filprove::frontends::lotus {

struct HttpCall {
  std::string path;
  std::string authorization;
  // Returns false if the body is longer than `most_bytes`, and then gives only its beginning.
  // Throws kInput if it breaks off.
  std::function<bool(std::string& body, size_t most_bytes)> read_body;
  std::stop_token hung_up;  // also when the listener is destroyed
};

struct HttpReply {
  int status = 200;
  std::string json;
};

class Listener {
 public:
  // Gets every POST, from several threads.
  using Handler = std::function<HttpReply(const HttpCall&)>;

  Listener(const Listening& listening, Handler handler);

  void stop_accepting() { acceptor_.stop_accepting(); }
  [[nodiscard]] size_t connections() const { return acceptor_.connections(); }

 private:
  class Exchange;

  const Handler handler_;
  Acceptor acceptor_;
};

}  // namespace filprove::frontends::lotus
