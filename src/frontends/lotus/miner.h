// Calls to the miner and to its storage, over libcurl.
#pragma once

#include <chrono>
#include <memory>
#include <stop_token>
#include <string>

#include "frontends/lotus/messages.h"

namespace filprove::frontends::lotus {

// No answer came, so the other side has given no verdict.
class Unreachable : public Error {
 public:
  Unreachable(const std::string& message, bool is_timeout)
      : Error(Fault::kMachine, message), is_timeout_(is_timeout) {}
  [[nodiscard]] bool is_timeout() const { return is_timeout_; }

 private:
  bool is_timeout_;
};

// Keeps its connections open, and is for one thread. Its methods throw Unreachable, kCancelled on a
// stop, and other Errors for a refusal or a malformed answer. No message holds the token.
class MinerClient {
 public:
  using Duration = std::chrono::milliseconds;

  MinerClient(const ApiInfo& miner, std::stop_token stop);

  // The method's result, which lasts until the next call. `params` is a JSON list. Errors do not
  // show `secret` either.
  JsonText call(std::string_view method, std::string_view params, Duration limit,
                std::string_view secret = {});
  // The body of an answer with status 200.
  std::string post(const std::string& url, std::string_view body, Duration limit,
                   size_t most_bytes);
  // This host's end of the last connection.
  [[nodiscard]] std::string local_host() const;

 private:
  // Leaves the body in `answer_`, and returns the status.
  long exchange(const std::string& url, std::string_view body, Duration limit, size_t most_bytes);
  [[nodiscard]] std::string quote(std::string text, std::string_view secret = {}) const;

  const ApiInfo& miner_;
  const std::stop_token stop_;
  std::shared_ptr<void> headers_;
  std::shared_ptr<void> curl_;
  std::string answer_;
};

}  // namespace filprove::frontends::lotus
