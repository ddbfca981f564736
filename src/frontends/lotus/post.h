// GenerateWindowPoSt and GenerateWinningPoSt. The miner names the sectors and waits, while their
// vanilla proofs are fetched from its storage and proved.
//
// To Lotus a skipped sector is final, and becomes a fault on chain; an error it tries again at the
// next block. So a sector is skipped only if its storage says that it is bad, or if other sectors
// could be read and it has stayed out of reach for all of `storage_timeout`.
#pragma once

#include <atomic>
#include <list>
#include <map>

#include "frontends/lotus/messages.h"
#include "frontends/lotus/rpc.h"
#include "frontends/lotus/settings.h"
#include "frontends/lotus/strand.h"
#include "frontends/task_threads.h"

namespace filprove::frontends::lotus {

// A call holds a thread only while it reads from storage.
class PostCalls {
 public:
  PostCalls(engine::Engine& engine, const ApiInfo& miner, const LotusSettings& settings);
  PostCalls(const PostCalls&) = delete;
  PostCalls& operator=(const PostCalls&) = delete;
  ~PostCalls();

  // These two are safe from any thread.
  void start(Rpc rpc, PostCall call);
  [[nodiscard]] size_t open() const { return open_count_; }
  // Fails the calls that are left.
  void stop();

 private:
  struct Open;
  using Call = std::shared_ptr<Open>;
  // What the partitions of one WindowPoSt, and the miner's attempts at it, have in common.
  struct Challenge {
    Clock::time_point first_call = Clock::now();
    bool has_read_some = false;
  };

  std::shared_ptr<Challenge> challenge_of(const filecoin::Request& request);
  // A task that takes the step unless the call has ended, and fails the call if it throws.
  Strand::Task step(const Call& call, std::function<void(const Call&)> action);
  void apply(const Call& call);
  void read(const Call& call);
  void decide(const Call& call);
  void prove(const Call& call);
  void retry_faulty(const Call& call, const Error& error);
  void answer(const Call& call, std::string_view proof, const std::vector<uint64_t>& skipped);
  void fail_call(const Call& call, const Error& error);
  void forget(const Call& call);

  engine::Engine& engine_;
  const ApiInfo& miner_;
  const LotusSettings& settings_;
  std::atomic<size_t> open_count_ = 0;
  std::list<Call> open_;
  std::map<std::string, std::shared_ptr<Challenge>> challenges_;  // by their randomness
  Strand strand_;
  TaskThreads readers_;
};

}  // namespace filprove::frontends::lotus
