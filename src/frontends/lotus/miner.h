// Calls to the miner's JSON-RPC.
#pragma once

#include "base/bytes.h"
#include "frontends/lotus/messages.h"
#include "frontends/lotus/transfers.h"

namespace filprove::frontends::lotus {

// No answer came, so the miner has given no verdict.
class Unreachable : public Error {
 public:
  explicit Unreachable(const std::string& message) : Error(Fault::kMachine, message) {}
};

struct MinerIdentity {
  uint64_t id = 0;
  uint64_t sector_bytes = 0;
};

// For one thread. Its methods throw Unreachable, kCancelled on a stop, and other Errors for a
// refusal or a malformed answer. No message holds the token.
class MinerClient {
 public:
  static constexpr std::chrono::seconds kTimeToAnswer{10};
  static constexpr size_t kMaxAnswerBytes = 4 * kMiB;

  MinerClient(const ApiInfo& miner, std::stop_token stop)
      : miner_(miner), transfers_(miner.token, std::move(stop)) {}

  // The method's result, which lasts until the next call. `params` is a JSON list. Errors do not
  // show `secret` either.
  JsonText call(std::string_view method, std::string_view params = "[]",
                Clock::duration limit = kTimeToAnswer, size_t max_bytes = kMaxAnswerBytes,
                std::string_view secret = {});
  // The same within transfers().run(), beside other transfers. `then` gets a function that gives
  // the result or throws.
  void begin_call(std::string_view method, std::string_view params, Clock::duration limit,
                  std::function<void(const std::function<JsonText()>&)> then);

  // Also throws kUsage if the miner's API is not the one that this worker knows.
  MinerIdentity identify();
  // Throws kInput unless the miner takes `token` for an administrator's.
  void require_admin(std::string_view token);

  [[nodiscard]] const ApiInfo& miner() const { return miner_; }
  Transfers& transfers() { return transfers_; }

 private:
  JsonText result_of(std::string_view method, Answer& answer, std::string_view secret) const;

  const ApiInfo& miner_;
  Transfers transfers_;
  Answer answer_;
};

}  // namespace filprove::frontends::lotus
