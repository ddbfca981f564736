// SealCommit2 and ProveReplicaUpdate2. The miner gets an ID at once, and the result in a call of
// ours.
#pragma once

#include <atomic>
#include <set>

#include "frontends/lotus/call_file.h"
#include "frontends/lotus/messages.h"
#include "frontends/task_threads.h"

namespace filprove::engine {
class Engine;
}

namespace filprove::frontends::lotus {

// Its destructor fails the unfinished calls as a restart, and tries once more to deliver each
// result.
class SealingCalls {
 public:
  // Throws kMachine if `folder` cannot be written.
  SealingCalls(engine::Engine& engine, const ApiInfo& miner, std::filesystem::path folder);

  // Returns the CallID as JSON. From any thread.
  std::string start(filecoin::Request request);
  // Answers the calls that an earlier daemon has left. From one thread.
  void adopt_orphans();
  // From now on, a cancelled job counts as lost to a restart.
  void begin_drain() { is_draining_ = true; }
  [[nodiscard]] size_t open() const { return threads_.running(); }

 private:
  struct OpenCall {
    Call call;
    std::optional<CallFile> file;
  };

  CallResult prove_patiently(const Call& call, const filecoin::Request& request,
                             const std::stop_token& stop);
  void deliver(const OpenCall& open, const std::stop_token& stop) const;

  engine::Engine& engine_;
  const ApiInfo& miner_;
  const std::filesystem::path folder_;
  std::set<std::filesystem::path> unreadable_;
  std::atomic<bool> is_draining_ = false;
  TaskThreads threads_;
};

}  // namespace filprove::frontends::lotus
