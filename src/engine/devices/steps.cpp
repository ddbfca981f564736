#include "engine/steps.h"

#include "groth16/prover.h"

namespace filprove::engine {
namespace {

// Withholds a sum if the device was taken out meanwhile. A stalled step may come back at any time,
// and must not write into a prover whose step has gone to another device.
class TrustedKey : public groth16::LoadedKey {
 public:
  explicit TrustedKey(groth16::LoadedKey& key) : key_(key) {}

  [[nodiscard]] groth16::Footprint footprint() const override { return key_.footprint(); }
  void warm(uint64_t host_bytes, Work& work) override { key_.warm(host_bytes, work); }
  void cool() override { key_.cool(); }

  std::vector<groth16::WitnessSums> witness_sums(std::span<const r1cs::Witness* const> witnesses,
                                                 Work& work) override {
    auto sums = key_.witness_sums(witnesses, work);
    work.checkpoint();
    return sums;
  }

  G1 quotient_sum(const r1cs::Witness& witness, int partition, Work& work) override {
    const G1 sum = key_.quotient_sum(witness, partition, work);
    work.checkpoint();
    return sum;
  }

 private:
  groth16::LoadedKey& key_;
};

}  // namespace

struct Steps::State {
  State(std::shared_ptr<Job> owner, std::shared_ptr<OpenKey> open,
        std::shared_ptr<const Witnesses> all, std::span<const r1cs::Witness> part)
      : job(std::move(owner)),
        key(std::move(open)),
        witnesses(std::move(all)),
        prover(key->key, part),
        passes(prover.steps() - part.size()),
        first(part.data() - witnesses->data()) {}

  void run(size_t step, Lane& lane, Work& work) {
    const auto mark = [&](PartitionState state, Clock::duration time, size_t done) {
      job->update([&](JobStatus& status) {
        status.steps_done += done;
        if (step < passes) return;
        PartitionStatus& partition = status.partitions[first + (step - passes)];
        partition.state = state;
        partition.device_time = time;
      });
    };
    const Clock::time_point start = Clock::now();
    mark(PartitionState::kOnDevice, {}, 0);
    TrustedKey loaded(lane.loaded(key));
    prover.run_step(step, loaded, work);
    mark(PartitionState::kDone, Clock::now() - start, 1);
  }

  std::shared_ptr<Job> job;
  std::shared_ptr<OpenKey> key;
  std::shared_ptr<const Witnesses> witnesses;
  groth16::Prover prover;
  size_t passes;
  size_t first;
};

Steps::Steps(Dispatcher& dispatcher, std::shared_ptr<Job> job, std::shared_ptr<OpenKey> key,
             std::shared_ptr<const Witnesses> witnesses, std::span<const r1cs::Witness> part,
             std::span<Lane* const> lanes)
    : state_(std::make_shared<State>(std::move(job), std::move(key), std::move(witnesses), part)),
      missing_(part.size()),
      pending_(dispatcher, tasks(state_, lanes)) {}

void Steps::witness_is_ready(size_t index) {
  pending_.allow(state_->passes + index);
  if (--missing_ > 0) return;
  for (size_t pass = 0; pass < state_->passes; ++pass) pending_.allow(pass);
}

Tasks Steps::tasks(const std::shared_ptr<State>& state, std::span<Lane* const> lanes) {
  Tasks tasks{.job = state->job,
              .count = state->prover.steps(),
              .run = [state](size_t step, Lane& lane, Work& work) { state->run(step, lane, work); },
              .on_hold = true,
              .first_partition = state->passes};
  for (Lane* lane : lanes) {
    const groth16::Footprint held = lane->footprint(*state->key);
    tasks.lanes.emplace_back(lane, (2 * held.device_bytes) + held.host_bytes);
  }
  state->job->update([&](JobStatus& status) {
    status.steps = tasks.count;
    status.steps_done = 0;
  });
  return tasks;
}

std::vector<groth16::Proof> Steps::assemble() const {
  return state_->prover.assemble(*state_->job);
}

}  // namespace filprove::engine
