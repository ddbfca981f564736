// Who may call the worker: whoever has a token that the miner takes for an administrator's.
#pragma once

#include <map>
#include <optional>

#include "base/mutex.h"
#include "frontends/lotus/messages.h"
#include "frontends/lotus/strand.h"

namespace filprove::frontends::lotus {

// A token that was good is let in at once, and is asked about again in the background. So a miner
// that is slow to answer costs no call and no heartbeat.
class Tokens {
 public:
  // Is given nothing for a good token, kMachine if the miner could not be asked, and otherwise
  // kInput.
  using Callback = std::function<void(const std::optional<Error>&)>;

  explicit Tokens(const ApiInfo& miner) : miner_(miner) {}

  // Never waits. Calls back here and now or from another thread, and not at all after stop().
  void check(std::string_view authorization, std::stop_token hung_up, Callback then);
  void stop() { strand_.stop(); }

 private:
  struct Check {
    std::string token;
    std::stop_token hung_up;
    Callback then;
    Clock::time_point limit;
  };

  bool is_known(const std::string& token);
  std::optional<Error> ask_miner(const std::string& token);
  void attempt(const Check& check);

  const ApiInfo& miner_;
  Mutex mutex_;
  std::map<std::string, Clock::time_point> asked_at_ GUARDED_BY(mutex_);  // of the good tokens
  std::atomic<size_t> waiting_ = 0;
  Strand strand_;
};

}  // namespace filprove::frontends::lotus
