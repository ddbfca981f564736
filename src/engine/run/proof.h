// The tasks of one proof, from its request to verified bytes. They decide nothing.
#pragma once

#include "engine/catalog.h"
#include "engine/run/job.h"
#include "engine/run/worker.h"

namespace filprove::engine {

using SharedKey = std::shared_ptr<const keys::OpenKey>;
using Offer = std::function<void(std::vector<core::Step>)>;

// The steps of a proof with one key. A step on a stalled card keeps it alive.
class Attempt;
void run_step(Attempt& attempt, size_t step, groth16::LoadedKey& loaded,
              std::span<const std::shared_ptr<Attempt>> guests, Work& work);

// The core runs one of its host tasks at a time, and its trials only beside each other.
class Proof {
 public:
  Proof(const Catalog& catalog, std::shared_ptr<Job> job,
        std::shared_ptr<const filecoin::Request> request)
      : catalog_(catalog), job_(std::move(job)), request_(std::move(request)) {}

  core::Parsed parse(Work& work);
  // Fills the witnesses, and offers each step as soon as it can begin.
  void prepare(const core::Task& task, const SharedKey& key, const Workers& workers,
               const Offer& offer, Work& work);
  // Once a step has been offered.
  [[nodiscard]] const std::shared_ptr<Attempt>& attempt() const { return attempt_; }
  // Gives the job its result if every partition is valid.
  core::Verified verify(const keys::OpenKey& key, Work& work);

  // Proves one partition from a copy of the key that shares no memory with any other.
  core::Verified trial(groth16::Backend& backend, const groth16::ProvingKey& key,
                       uint32_t partition, Work& work) const;
  // Throws kInput if the input is false, and kMachine if nothing can be blamed.
  core::Examined examine(const core::Task& task, const keys::OpenKey& key, bool failed_on_gpu,
                         Work& work) const;

 private:
  void fill_witnesses(std::vector<r1cs::Witness>& witnesses, const Offer& offer, Work& work);

  const Catalog& catalog_;
  const std::shared_ptr<Job> job_;
  std::shared_ptr<const filecoin::Request> request_;
  std::unique_ptr<filecoin::Statement> statement_;
  std::shared_ptr<std::vector<r1cs::Witness>> witnesses_;  // once all are whole
  std::vector<std::vector<Fr>> inputs_;
  std::shared_ptr<Attempt> attempt_;
};

}  // namespace filprove::engine
