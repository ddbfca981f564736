// SealCommit2 and ProveReplicaUpdate2. The miner gets a CallID once the request is here, and the
// result in a call of ours.
//
// Lotus seals a sector again after its third failed C2, and a request that gets no CallID spends
// all three attempts. So every call gets one, and a call fails only for what is wrong with it: one
// that lacks a key or memory is held, and one that this daemon does not finish is left on disk for
// the next.
#pragma once

#include <atomic>
#include <list>
#include <set>

#include "frontends/lotus/call_file.h"
#include "frontends/lotus/messages.h"
#include "frontends/lotus/rpc.h"
#include "frontends/lotus/strand.h"

namespace filprove::engine {
class Engine;
struct Outcome;
}  // namespace filprove::engine

namespace filprove::frontends::lotus {

// The public methods are safe from any thread. A call holds no thread.
class SealingCalls {
 public:
  // Throws kMachine if `folder` cannot be written.
  SealingCalls(engine::Engine& engine, const ApiInfo& miner, std::filesystem::path folder);
  SealingCalls(const SealingCalls&) = delete;
  SealingCalls& operator=(const SealingCalls&) = delete;
  ~SealingCalls();

  // Only the head of the call's body has been read.
  void start(Rpc rpc, SealingHead head);
  // From now on, takes over the calls of this miner that other daemons have left.
  void adopt_for(uint64_t miner) { miner_id_ = miner; }
  // From now on, a call that cannot begin at once is left to the next daemon.
  void begin_drain() { is_draining_ = true; }
  [[nodiscard]] size_t open() const { return starting_ + open_count_; }
  // Whether a call or a result is in memory only.
  [[nodiscard]] bool is_busy() const { return starting_ + unkept_count_ > 0; }
  // Gives every call its CallID, and tries once more to deliver each result.
  void stop();

 private:
  struct Open;
  using Handle = std::shared_ptr<Open>;

  Handle add(Call call, std::string caller, uint64_t bytes);
  void adopt_orphans();
  void tick();
  void take_step(const Handle& open, const std::function<void()>& step);
  void advance(const Handle& open);
  void apply(const Handle& open);
  void upload(const Handle& open);
  void accept(const Handle& open, HttpBody& body);
  void prove(const Handle& open);
  void take_outcome(Open& open, const engine::Outcome& outcome);
  void take_error(Open& open, const Error& error);
  void send_id(Open& open);
  void conclude(Open& open, CallResult result);
  void deliver(const Handle& open);
  void leave(Open& open);

  engine::Engine& engine_;
  const ApiInfo& miner_;
  const std::filesystem::path folder_;
  std::atomic<uint64_t> miner_id_ = 0;
  std::atomic<bool> is_draining_ = false;
  std::atomic<size_t> starting_ = 0;
  std::atomic<size_t> open_count_ = 0;
  std::atomic<size_t> unkept_count_ = 0;
  std::list<Handle> open_;
  std::set<std::filesystem::path> not_ours_;
  Strand strand_;
  Strand courier_;  // waits for the miner
};

}  // namespace filprove::frontends::lotus
