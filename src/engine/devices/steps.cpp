#include "engine/devices/steps.h"

#include <atomic>
#include <condition_variable>

#include "groth16/prover.h"

namespace filprove::engine {
namespace {

bool streams(const Lane& lane, const OpenKey& key) {
  return lane.is_gpu() && lane.footprint(key).device_bytes < key.key.bytes();
}

// Several cards are quicker with smaller steps, though a witness may then go to more than one.
groth16::Joining joining_for(const OpenKey& key, std::span<Lane* const> lanes,
                             const Steps::Options& options) {
  if (lanes.size() != 1 || !lanes[0]->is_gpu()) return {};
  return {.pass_and_quotient = options.starts_early, .slices = !streams(*lanes[0], key)};
}

}  // namespace

struct Steps::State {
  State(std::shared_ptr<Job> owner, std::shared_ptr<OpenKey> open,
        std::shared_ptr<const Witnesses> all, std::span<const r1cs::Witness> part, Options chosen,
        std::span<Lane* const> lanes)
      : job(std::move(owner)),
        key(std::move(open)),
        witnesses(std::move(all)),
        options(chosen),
        prover(key->key, part, joining_for(*key, lanes, chosen)),
        passes(prover.passes()),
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
    // Sharing saves copies, so it is of no use while the whole key is on the card.
    std::vector<std::shared_ptr<State>> guests;
    if (options.pool != nullptr && streams(lane, *key))
      guests = options.pool->guests_for(*this, step);
    std::vector<groth16::Prover*> provers;
    provers.reserve(guests.size());
    for (const auto& guest : guests) provers.push_back(&guest->prover);
    groth16::Order::Await await;
    if (options.starts_early) await = [&](uint32_t variables) { wait_for(variables, work); };
    lane.with_room(key, [&](groth16::LoadedKey& loaded) {
      prover.run_step(step, loaded, work, provers, await);
    });
    mark(PartitionState::kDone, Clock::now() - start, 1);
  }

  void wait_for(uint32_t variables, Work& work) {
    constexpr std::chrono::milliseconds kBetweenCheckpoints(20);
    std::unique_lock lock(mutex);
    while (!advanced.wait_for(lock, kBetweenCheckpoints, [&] { return filled >= variables; })) {
      lock.unlock();
      work.checkpoint();
      lock.lock();
    }
  }

  std::shared_ptr<Job> job;
  std::shared_ptr<OpenKey> key;
  std::shared_ptr<const Witnesses> witnesses;
  Options options;
  groth16::Prover prover;
  size_t passes;
  size_t first;
  std::atomic<bool> dropped = false;

  std::mutex mutex;
  std::condition_variable advanced;
  uint32_t filled = 0;  // aux variables of a witness that started early
};

void Steps::Pool::add(const std::shared_ptr<State>& state) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(states_, [](const std::weak_ptr<State>& other) { return other.expired(); });
  states_.push_back(state);
}

std::vector<std::shared_ptr<Steps::State>> Steps::Pool::guests_for(const State& host, size_t step) {
  std::vector<std::shared_ptr<State>> guests;
  const std::scoped_lock lock(mutex_);
  for (const std::weak_ptr<State>& entry : states_) {
    std::shared_ptr<State> other = entry.lock();
    if (other && !other->dropped &&
        other->job->label().rank.priority == host.job->label().rank.priority &&
        other->prover.can_join(host.prover, step)) {
      guests.push_back(std::move(other));
    }
  }
  return guests;
}

Steps::Steps(Dispatcher& dispatcher, std::shared_ptr<Job> job, std::shared_ptr<OpenKey> key,
             std::shared_ptr<const Witnesses> witnesses, std::span<const r1cs::Witness> part,
             std::span<Lane* const> lanes, Options options)
    : state_(std::make_shared<State>(std::move(job), std::move(key), std::move(witnesses), part,
                                     options, lanes)),
      missing_(part.size()),
      allowed_(state_->prover.steps()),
      pending_(dispatcher, tasks(state_, lanes)) {}

Steps::~Steps() { state_->dropped = true; }

void Steps::allow(size_t step) {
  if (allowed_[step]) return;
  allowed_[step] = true;
  pending_.allow(step);
}

void Steps::witness_advanced(uint32_t variables) {
  const std::scoped_lock lock(state_->mutex);
  // The last variable is held back, since the witness may yet turn out to be faulty.
  state_->filled = std::max(state_->filled, std::min(variables, state_->key->key.circuit->aux - 1));
  state_->advanced.notify_all();
  allow(0);
}

void Steps::witness_is_ready(size_t index) {
  const std::scoped_lock lock(state_->mutex);
  const size_t step = state_->passes + index;
  if (!state_->prover.reads_all_witnesses(step)) allow(step);
  if (--missing_ > 0) return;
  state_->filled = UINT32_MAX;
  state_->advanced.notify_all();
  if (state_->options.pool != nullptr) state_->options.pool->add(state_);
  for (size_t other = 0; other < allowed_.size(); ++other) allow(other);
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
