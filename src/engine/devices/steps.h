// A prover whose steps are spread over lanes.
#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "engine/devices/dispatcher.h"
#include "groth16/proof.h"

namespace filprove::engine {

using Witnesses = std::vector<r1cs::Witness>;

class Steps {
  struct State;

 public:
  // The provers that have all their witnesses. When a step of one must stream part of the key, it
  // also takes the sums over that part for the others of its key and priority. None waits for that.
  class Pool {
    friend class Steps;

    void add(const std::shared_ptr<State>& state);
    std::vector<std::shared_ptr<State>> guests_for(const State& host, size_t step);

    std::mutex mutex_;
    std::vector<std::weak_ptr<State>> states_;  // oldest first
  };
  struct Options {
    Pool* pool;
    // There is one witness, and witness_advanced() will be called as it is filled.
    bool starts_early;
  };

  // For the proofs of `part`, which lies in `witnesses` and may still be empty. Dropping the object
  // stops them.
  Steps(Dispatcher& dispatcher, std::shared_ptr<Job> job, std::shared_ptr<OpenKey> key,
        std::shared_ptr<const Witnesses> witnesses, std::span<const r1cs::Witness> part,
        std::span<Lane* const> lanes, Options options = {});
  Steps(const Steps&) = delete;
  Steps& operator=(const Steps&) = delete;
  ~Steps();

  // The aux variables below this number have their values, so the first step can begin on them.
  void witness_advanced(uint32_t variables);
  // Starts the steps that have waited for this witness of `part`. Once for each, from any thread.
  void witness_is_ready(size_t index);
  void wait() { pending_.wait(); }
  // After wait(). The proofs are not verified.
  [[nodiscard]] std::vector<groth16::Proof> assemble() const;

 private:
  static Tasks tasks(const std::shared_ptr<State>& state, std::span<Lane* const> lanes);
  // Needs the state's lock.
  void allow(size_t step);

  std::shared_ptr<State> state_;
  size_t missing_;
  std::vector<bool> allowed_;  // by step
  Dispatcher::Pending pending_;
};

}  // namespace filprove::engine
