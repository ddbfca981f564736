// POSTs to the miner and its storage, any number at once on one thread, over libcurl.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <stop_token>
#include <string>

#include "base/work.h"

namespace filprove::frontends::lotus {

struct Answer {
  // Whether Lotus has said what it thinks of the request. Any other answer comes from the network,
  // a proxy or the wrong program, or is about the token.
  [[nodiscard]] bool is_verdict() const { return status == 200 || status == 400 || status == 500; }

  long status = 0;  // 0 if none came
  std::string body;
  std::string problem;  // empty for a whole answer with status 200; it never holds the token
  bool is_timeout = false;
  bool is_too_long = false;
};

// For one thread. Connections stay open between transfers.
class Transfers {
 public:
  using Callback = std::function<void(Answer)>;

  Transfers(std::string token, std::stop_token stop);
  Transfers(const Transfers&) = delete;
  Transfers& operator=(const Transfers&) = delete;
  ~Transfers();

  void post(const std::string& url, std::string_view body, Clock::duration limit, size_t max_bytes,
            Callback then);
  // Calls back until no transfer is left. Callbacks may post more, and may throw. Throws kCancelled
  // on a stop.
  void run();
  // Drops the transfers under way, which then never call back.
  void abandon();

  // The start of the text, safe to print, without the token or `secret`.
  [[nodiscard]] std::string quote(std::string text, std::string_view secret = {}) const;

 private:
  struct Transfer;

  [[nodiscard]] Answer answer_of(Transfer& transfer, int code) const;

  const std::string token_;
  const std::stop_token stop_;
  std::shared_ptr<void> headers_;
  std::shared_ptr<void> multi_;
  std::map<void*, std::unique_ptr<Transfer>> open_;
};

}  // namespace filprove::frontends::lotus
