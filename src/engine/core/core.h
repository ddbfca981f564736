// The scheduler: one value, and one function from an event and a time to actions. It has no thread,
// lock, clock, file or CUDA call, so a test can put it through any order of events.
#pragma once

#include "engine/core/state.h"

namespace filprove::engine::core {

class Core {
 public:
  // The cards that are not open come last. Give it a Tick to begin.
  Core(Settings settings, const Shares& shares, std::span<const CardFacts> cards, Time now);

  // `now` never goes back. Give it a Tick at State::wake_at, if nothing else happens before.
  Actions step(const Event& event, Time now);
  [[nodiscard]] const State& state() const { return state_; }

 private:
  State state_;
};

// Views of the state.

// Without what only the workers and front ends know: partitions, memory in use on a card, links.
// `job_ids` gets the id of each of Status::jobs.
Status describe(const State& state, Time now, std::vector<JobId>* job_ids = nullptr);
// Empty if a worker is at the job, or its front end is.
std::string why_waiting(const State& state, const Job& job);

}  // namespace filprove::engine::core
