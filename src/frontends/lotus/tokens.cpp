#include "frontends/lotus/tokens.h"

#include "frontends/lotus/miner.h"

namespace filprove::frontends::lotus {
namespace {

constexpr std::string_view kScheme = "Bearer ";
constexpr std::chrono::minutes kAskAgainAfter{1};
constexpr std::chrono::minutes kTimeToReachMiner{1};
constexpr std::chrono::milliseconds kPause{500};
constexpr size_t kMaxWaiting = 128;

}  // namespace

void Tokens::check(std::string_view authorization, std::stop_token hung_up, Callback then) {
  std::string token(authorization.substr(std::min(kScheme.size(), authorization.size())));
  if (!authorization.starts_with(kScheme) || !is_token(token)) {
    then(Error(Fault::kInput, "the call has no token of the miner's"));
  } else if (is_known(token)) {
    then(std::nullopt);
  } else if (waiting_ >= kMaxWaiting) {
    then(Error(Fault::kMachine, "too many calls wait for the miner to check their tokens"));
  } else {
    ++waiting_;
    strand_.post(std::bind_front(&Tokens::attempt, this,
                                 Check{std::move(token), std::move(hung_up), std::move(then),
                                       Clock::now() + kTimeToReachMiner}));
  }
}

bool Tokens::is_known(const std::string& token) {
  const Lock lock(mutex_);
  const auto found = asked_at_.find(token);
  if (found == asked_at_.end()) return false;
  if (Clock::now() - found->second > kAskAgainAfter) {
    found->second = Clock::now();
    strand_.post([this, token] { ask_miner(token); });
  }
  return true;
}

std::optional<Error> Tokens::ask_miner(const std::string& token) {
  try {
    MinerClient(miner_, strand_.stop_token()).require_admin(token);
    const Lock lock(mutex_);
    asked_at_[token] = Clock::now();
    return std::nullopt;
  } catch (const Error& error) {
    const Fault fault = error.fault();
    if (dynamic_cast<const Unreachable*>(&error) != nullptr || fault == Fault::kCancelled ||
        fault == Fault::kResource) {
      return Error(Fault::kMachine, concat("cannot check the token: ", error.what()));
    }
    const Lock lock(mutex_);
    asked_at_.erase(token);
    return Error(Fault::kInput, concat("the token is not accepted: ", error.what()));
  }
}

void Tokens::attempt(const Check& check) {
  std::optional<Error> refusal;
  if (check.hung_up.stop_requested()) {
    refusal = Error(Fault::kInput, "the caller has gone");
  } else if (!is_known(check.token)) {
    refusal = ask_miner(check.token);
  }
  if (refusal && refusal->fault() == Fault::kMachine && Clock::now() < check.limit) {
    strand_.after(kPause, std::bind_front(&Tokens::attempt, this, check));
    return;
  }
  --waiting_;
  check.then(refusal);
}

}  // namespace filprove::frontends::lotus
