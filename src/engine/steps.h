// A prover whose steps are spread over lanes.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engine/dispatcher.h"
#include "groth16/proof.h"

namespace filprove::engine {

using Witnesses = std::vector<r1cs::Witness>;

class Steps {
 public:
  // Starts on the proofs of `part`, which lies in `witnesses`. Dropping the object stops them.
  Steps(Dispatcher& dispatcher, std::shared_ptr<Job> job, std::shared_ptr<OpenKey> key,
        std::shared_ptr<const Witnesses> witnesses, std::span<const r1cs::Witness> part,
        std::span<Lane* const> lanes);

  void wait() { pending_.wait(); }
  // After wait(). The proofs are not verified.
  [[nodiscard]] std::vector<groth16::Proof> assemble() const;

 private:
  struct State;
  static Tasks tasks(const std::shared_ptr<State>& state, std::span<Lane* const> lanes);

  std::shared_ptr<State> state_;
  Dispatcher::Pending pending_;
};

}  // namespace filprove::engine
