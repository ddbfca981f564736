// A prover whose steps are spread over lanes.
#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "engine/dispatcher.h"
#include "groth16/proof.h"

namespace filprove::engine {

using Witnesses = std::vector<r1cs::Witness>;

class Steps {
 public:
  // For the proofs of `part`, which lies in `witnesses` and may still be empty. Dropping the object
  // stops them.
  Steps(Dispatcher& dispatcher, std::shared_ptr<Job> job, std::shared_ptr<OpenKey> key,
        std::shared_ptr<const Witnesses> witnesses, std::span<const r1cs::Witness> part,
        std::span<Lane* const> lanes);

  // Starts the steps that have waited for this witness of `part`. Once for each, from any thread.
  void witness_is_ready(size_t index);
  void wait() { pending_.wait(); }
  // After wait(). The proofs are not verified.
  [[nodiscard]] std::vector<groth16::Proof> assemble() const;

 private:
  struct State;
  static Tasks tasks(const std::shared_ptr<State>& state, std::span<Lane* const> lanes);

  std::shared_ptr<State> state_;
  std::atomic<size_t> missing_;
  Dispatcher::Pending pending_;
};

}  // namespace filprove::engine
