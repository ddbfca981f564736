// One job from request to verified proof, on a thread of its own.
#pragma once

#include <list>
#include <optional>

#include "engine/devices/steps.h"
#include "engine/services.h"

namespace filprove::engine {

class Pipeline {
 public:
  // Takes the job's places in line at once, so that the order is that of arrival.
  Pipeline(Services& services, std::shared_ptr<Job> job, filecoin::Request request);

  // Ends with JobQueue::finish. Witnesses take a while to free, so that is left to the destructor.
  void run();

 private:
  std::string prove();
  // Nothing if the proof is invalid and the diagnosis leaves hope for another attempt.
  std::optional<std::string> try_key();
  void parse();
  void acquire_key();
  void wait_for_room();
  void start_warming_key();
  void make_witnesses(Steps& steps);
  void derive_inputs();
  std::vector<groth16::Proof> run_steps();
  [[nodiscard]] std::optional<uint32_t> first_invalid(std::span<const groth16::Proof> proofs) const;
  [[nodiscard]] telemetry::KeyResidency key_residency() const;
  void set_stage(Stage stage);

  Services& services_;
  std::shared_ptr<Job> job_;
  std::shared_ptr<const filecoin::Request> request_;
  std::optional<Line::Place> parse_place_;
  std::optional<Line::Place> witness_place_;

  std::unique_ptr<filecoin::Statement> statement_;
  telemetry::Origin origin_ = job_->label().origin;
  uint32_t partitions_ = 0;
  KeyLease key_;
  std::vector<Lane*> lanes_;
  std::optional<MemoryBudget::Reservation> memory_;
  std::list<Dispatcher::Pending> warming_;
  std::shared_ptr<Witnesses> witnesses_;
  std::vector<std::vector<Fr>> inputs_;
};

}  // namespace filprove::engine
