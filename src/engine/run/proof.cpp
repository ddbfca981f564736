#include "engine/run/proof.h"

#include <algorithm>

#include "cpu/backend.h"
#include "engine/threads.h"
#include "groth16/prover.h"

namespace filprove::engine {

class Attempt {
 public:
  Attempt(std::shared_ptr<Job> job, SharedKey key,
          std::shared_ptr<const std::vector<r1cs::Witness>> witnesses, groth16::Joining joining,
          bool starts_early)
      : job_(std::move(job)),
        key_(std::move(key)),
        witnesses_(std::move(witnesses)),
        starts_early_(starts_early),
        prover_(key_->key, *witnesses_, joining),
        missing_(witnesses_->size()),
        is_offered_(prover_.steps()) {}

  [[nodiscard]] const groth16::Prover& prover() const { return prover_; }
  [[nodiscard]] core::Step step(size_t index) const {
    const auto [first, end] = prover_.partitions_of(index);
    return {index, first == end ? kAllPartitions : static_cast<int>(first)};
  }

  // These two give the steps that can begin now and could not before.

  // The aux variables below this number have their values.
  std::vector<core::Step> witness_advanced(uint32_t variables) {
    const Lock lock(mutex_);
    // The last variable is held back, since the witness may yet turn out to be faulty.
    filled_ = std::max(filled_, std::min(variables, key_->key.circuit->aux - 1));
    advanced_.notify_all();
    return starts_early_ ? take(0, 1) : take(0, 0);
  }
  std::vector<core::Step> witness_is_ready(size_t partition) {
    const Lock lock(mutex_);
    const size_t own = prover_.step_of(partition);
    std::vector<core::Step> steps = take(own, prover_.reads_all_witnesses(own) ? own : own + 1);
    if (--missing_ > 0) return steps;
    prover_.witnesses_are_ready();
    filled_ = UINT32_MAX;
    advanced_.notify_all();
    std::ranges::copy(take(0, prover_.steps()), std::back_inserter(steps));
    return steps;
  }

  void run(size_t index, groth16::LoadedKey& loaded,
           std::span<const std::shared_ptr<Attempt>> others, Work& work) {
    const Clock::time_point start = Clock::now();
    const auto mark = [&](PartitionState state, Clock::duration time) {
      const auto [first, end] = prover_.partitions_of(index);
      for (size_t partition = first; partition < end; ++partition) {
        job_->update(partition, [&](PartitionStatus& status) {
          status.state = state;
          status.device_time = time / (end - first);
        });
      }
    };
    mark(PartitionState::kOnDevice, {});
    std::vector<groth16::Prover*> guests;
    for (const std::shared_ptr<Attempt>& other : others) {
      if (other->prover_.can_join(prover_, index)) guests.push_back(&other->prover_);
    }
    groth16::Order::Await await;
    if (starts_early_)
      await = [&](uint32_t variables) { wait_for({.variables = variables}, work); };
    prover_.run_step(index, loaded, work, guests, await);
    mark(PartitionState::kDone, Clock::now() - start);
    const Lock lock(mutex_);
    steps_done_ = std::max(steps_done_, static_cast<uint32_t>(index + 1));
    advanced_.notify_all();
  }

  // For steps that run in order.
  void wait_for_steps(uint32_t count, Work& work) { wait_for({.steps = count}, work); }

 private:
  struct Progress {
    uint32_t variables = 0;
    uint32_t steps = 0;
  };

  std::vector<core::Step> take(size_t first, size_t end) REQUIRES(mutex_) {
    std::vector<core::Step> steps;
    for (size_t index = first; index < end; ++index) {
      if (!is_offered_[index]) steps.push_back(step(index));
      is_offered_[index] = true;
    }
    return steps;
  }

  void wait_for(Progress least, Work& work) {
    constexpr std::chrono::milliseconds kBetweenCheckpoints(20);
    for (;; work.checkpoint()) {
      const Lock lock(mutex_);
      if (filled_ >= least.variables && steps_done_ >= least.steps) return;
      advanced_.wait_for(mutex_, kBetweenCheckpoints);
    }
  }

  const std::shared_ptr<Job> job_;
  const SharedKey key_;
  const std::shared_ptr<const std::vector<r1cs::Witness>> witnesses_;
  const bool starts_early_;  // there is one witness, and a card begins while it is being filled
  groth16::Prover prover_;

  Mutex mutex_;
  std::condition_variable_any advanced_;
  uint32_t filled_ GUARDED_BY(mutex_) = 0;
  uint32_t steps_done_ GUARDED_BY(mutex_) = 0;
  size_t missing_ GUARDED_BY(mutex_);
  std::vector<bool> is_offered_ GUARDED_BY(mutex_);
};

void run_step(Attempt& attempt, size_t step, groth16::LoadedKey& loaded,
              std::span<const std::shared_ptr<Attempt>> guests, Work& work) {
  attempt.run(step, loaded, guests, work);
}

core::Parsed Proof::parse(Work& work) {
  work.checkpoint();
  const std::shared_ptr<const filecoin::Request> request = std::move(request_);
  ScopedSpan span(work, Phase::kParse, kAllPartitions, request->vanilla_proof.size());
  for (const std::string& entry : request->vanilla_proofs) span.add_bytes(entry.size());
  statement_ = catalog_.parse(*request, work);
  job_->parsed(*statement_);
  return {statement_->circuit_id(), statement_->is_short()};
}

void Proof::prepare(const core::Task& task, const SharedKey& key, const Workers& workers,
                    const Offer& offer, Work& work) {
  constexpr size_t kPiecesFromDisk = 8;
  const uint32_t partitions = task.circuit.partitions();
  const bool starts_early = statement_->fills_in_order() && !task.reads_ahead;
  // Several cards are quicker with smaller steps, though a witness may then go to more than one.
  const bool has_one_card = workers.size() == 1 && workers[0]->backend().info().is_gpu;
  const groth16::Joining joining{.pass_and_quotient = has_one_card && starts_early,
                                 .slices = task.has_whole_key,
                                 .pieces = task.reads_ahead ? kPiecesFromDisk : 1,
                                 .pairs = task.pairs_quotients};
  const auto witnesses =
      witnesses_ ? witnesses_ : std::make_shared<std::vector<r1cs::Witness>>(partitions);
  attempt_ = std::make_shared<Attempt>(job_, key, witnesses, joining, starts_early);
  job_->set_steps(attempt_->prover().steps());

  const Offer at_once = [&](std::vector<core::Step> steps) {
    if (!steps.empty() && !task.reads_ahead) offer(std::move(steps));
  };
  if (witnesses_) {
    for (size_t index = 0; index < partitions; ++index) at_once(attempt_->witness_is_ready(index));
  } else {
    fill_witnesses(*witnesses, at_once, work);
    const ScopedSpan span(work, Phase::kVerify);
    inputs_.resize(partitions);
    for_each_index(partitions,
                   [&](size_t index) { inputs_[index] = statement_->public_inputs(index); });
    witnesses_ = witnesses;
  }
  for (size_t step = 0; task.reads_ahead && step < attempt_->prover().steps(); ++step) {
    // On a host with little page cache, the next piece would push out the one that a card needs.
    attempt_->wait_for_steps(step, work);
    {
      const ScopedSpan span(work, Phase::kKeyLoad);
      attempt_->prover().read_ahead(step, work);
    }
    offer({attempt_->step(step)});
  }
}

void Proof::fill_witnesses(std::vector<r1cs::Witness>& witnesses, const Offer& offer, Work& work) {
  const uint64_t bytes =
      r1cs::Witness::bytes(*catalog_.keys.compiled_circuit(statement_->circuit_id()));
  const auto fill = [&](size_t partition) {
    work.checkpoint();
    const Clock::time_point start = Clock::now();
    const ScopedSpan span(work, Phase::kWitness, static_cast<int>(partition), bytes);
    job_->update(partition, [](auto& status) { status = {PartitionState::kSynthesizing}; });
    statement_->fill_witness(partition, witnesses[partition], work, [&](uint32_t variables) {
      offer(attempt_->witness_advanced(variables));
    });
    job_->update(partition, [&](PartitionStatus& status) {
      status = {PartitionState::kSynthesized, Clock::now() - start};
    });
    offer(attempt_->witness_is_ready(partition));
  };
  // The first has all threads to itself, so that a card is at work while the rest are made.
  fill(0);
  for_each_index(witnesses.size() - 1, [&](size_t index) { fill(index + 1); });
}

core::Verified Proof::verify(const keys::OpenKey& key, Work& work) {
  const std::vector<groth16::Proof> proofs = attempt_->prover().assemble(work);
  const ScopedSpan span(work, Phase::kVerify);
  std::vector<uint8_t> valid(proofs.size());
  for_each_index(proofs.size(), [&](size_t index) {
    valid[index] = static_cast<uint8_t>(groth16::verify(key.key.vk, proofs[index], inputs_[index]));
  });
  const uint32_t invalid = std::ranges::find(valid, 0) - valid.begin();
  if (invalid < valid.size()) {
    if (std::ranges::equal(std::span((*witnesses_)[invalid].inputs).subspan(1), inputs_[invalid])) {
      return {invalid};
    }
    catalog_.check(*statement_, work);
    fail(Fault::kInput, "partition ", invalid,
         " of the vanilla proof is for other public inputs than the request gives");
  }
  std::string bytes;
  for (const groth16::Proof& proof : proofs) bytes += proof.encode();
  job_->set_result(std::move(bytes));
  return {};
}

core::Verified Proof::trial(groth16::Backend& backend, const groth16::ProvingKey& key,
                            uint32_t partition, Work& work) const {
  const auto copy = std::make_shared<const groth16::ProvingKey>(key);
  const auto loaded = backend.load(copy);
  const groth16::Proof proof =
      groth16::prove(*copy, *loaded, {&(*witnesses_)[partition], 1}, work)[0];
  if (groth16::verify(key.vk, proof, inputs_[partition])) return {};
  return {partition};
}

core::Examined Proof::examine(const core::Task& task, const keys::OpenKey& key, bool failed_on_gpu,
                              Work& work) const {
  const ScopedSpan span(work, Phase::kVerify);
  catalog_.check(*statement_, work);
  const InputFile& file = *key.plain.queries[groth16::kH].file;
  const bool official = is_official(key.plain.vk, task.circuit, catalog_.keys);
  if (official) {
    std::string corruption = keys::find_corruption(file, task.circuit, catalog_.keys, true, work);
    if (!corruption.empty()) return {std::move(corruption)};
  }
  if (failed_on_gpu && task.bytes == 0) return {};
  if (failed_on_gpu) {
    log_warn("no GPU gives a valid proof, so the CPU tries one partition, to tell key from GPU",
             {{"job", job_->name()}});
    if (!trial(*cpu::open_backend(), key.plain, task.step.partition, work).invalid_partition) {
      return {};
    }
  }
  if (official) {
    fail(Fault::kMachine,
         "the proof fails verification although the input is sound, the key has its published "
         "digest and the CPU was tried: this is a defect of filprove or of the host's memory");
  }
  return {file.path().string() +
          " is corrupt, or is for another circuit: with a sound input it gives proofs that fail "
          "verification, even on the CPU"};
}

}  // namespace filprove::engine
