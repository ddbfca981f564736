#include "engine/pipeline.h"

#include <algorithm>
#include <utility>

#include "engine/devices/placement.h"
#include "engine/diagnosis.h"
#include "engine/threads.h"

namespace filprove::engine {
namespace {

Line& witness_line(Services& services, const Job::Label& label) {
  return label.rank.is_urgent ? services.urgent_witness_line : services.witness_line;
}

}  // namespace

Pipeline::Pipeline(Services& services, std::shared_ptr<Job> job, filecoin::Request request)
    : services_(services),
      job_(std::move(job)),
      request_(std::make_shared<filecoin::Request>(std::move(request))),
      parse_place_(std::in_place, services.parse_lines[claim_of(request_->kind)],
                   job_->label().rank),
      witness_place_(std::in_place, witness_line(services, job_->label()), job_->label().rank) {}

void Pipeline::run() {
  std::string proof;
  std::optional<Error> error;
  const Rank rank = job_->label().rank;
  with_priority(rank.is_urgent ? Priority::kCritical : rank.priority, [&] {
    try {
      proof = prove();
    } catch (const Error& thrown) {
      error = thrown;
    } catch (const std::bad_alloc&) {
      error = Error(Fault::kResource, "the host is out of memory");
    } catch (const std::exception& thrown) {
      error = Error(Fault::kMachine, thrown.what());
    }
  });
  const bool derived = key_ && key_->key.is_derived();
  const telemetry::KeyResidency residency = key_residency();
  warming_.clear();
  key_.reset();

  Outcome outcome = job_->close(std::move(error));
  outcome.proof = std::move(proof);
  outcome.used_derived_key = derived;
  outcome.key = residency;
  outcome.origin = origin_;
  if (services_.settings.keep_requests) outcome.request = std::move(request_);
  services_.queue.finish(job_, std::move(outcome));
}

std::string Pipeline::prove() {
  parse();
  acquire_key();
  wait_for_room();
  // A fault can cost the derived key, then the plain key's file, and leave a replacement to try.
  constexpr int kMaxAttempts = 4;
  for (int attempt = 1; attempt <= kMaxAttempts; ++attempt) {
    // A verdict may have come while the job waited. This throws if it leaves no key.
    if (key_->retired) acquire_key();
    try {
      if (std::optional<std::string> proof = try_key()) return *std::move(proof);
    } catch (const Error& error) {
      if (error.fault() != Fault::kKey) throw;
      warming_.clear();
      services_.keys.blame(*key_, error);
      if (attempt == kMaxAttempts) throw;
    }
  }
  fail(Fault::kDevice,
       "the proof keeps failing verification, while one partition alone succeeds: a device or the "
       "host's memory is unreliable");
}

std::optional<std::string> Pipeline::try_key() {
  start_warming_key();
  const std::vector<groth16::Proof> proofs = run_steps();
  if (const std::optional<uint32_t> partition = first_invalid(proofs)) {
    warming_.clear();
    diagnose(services_, {job_, *statement_, key_.shared(), witnesses_, *partition,
                         inputs_[*partition], lanes_});
    return std::nullopt;
  }
  std::string bytes;
  for (const groth16::Proof& proof : proofs) bytes += proof.encode();
  return bytes;
}

telemetry::KeyResidency Pipeline::key_residency() const {
  if (!key_) return {};
  const groth16::Footprint held = footprint_on(lanes_, *key_);
  return {key_->key.bytes(), held.device_bytes, held.host_bytes};
}

void Pipeline::set_stage(Stage stage) {
  job_->update([&](JobStatus& status) { status.stage = stage; });
}

void Pipeline::parse() {
  if (parse_place_) parse_place_->wait(job_->stop_token());
  job_->checkpoint();
  const Job::Busy busy(*job_);
  set_stage(Stage::kParsing);
  ScopedSpan span(*job_, Phase::kParse, kAllPartitions, request_->vanilla_proof.size());
  for (const std::string& entry : request_->vanilla_proofs) span.add_bytes(entry.size());
  const auto request = services_.settings.keep_requests ? request_ : std::exchange(request_, {});
  statement_ = services_.catalog.parse(*request, *job_);
  parse_place_.reset();
  if (origin_.miner == 0) origin_.miner = statement_->miner();
  if (origin_.sectors.empty()) origin_.sectors = statement_->sectors();
  services_.timeline.job_parsed(job_->label().id, statement_->circuit_id(), origin_);

  partitions_ = statement_->circuit_id().partitions();
  job_->update([&](JobStatus& status) {
    status.circuit = statement_->circuit_id();
    status.partitions.resize(partitions_);
  });
}

void Pipeline::acquire_key() {
  const Job::Busy busy(*job_);
  set_stage(Stage::kKeyLoad);
  const ScopedSpan span(*job_, Phase::kKeyLoad);
  // Opening a key can take long, and jobs whose keys are open go ahead meanwhile.
  if (!services_.keys.known(statement_->circuit_id()).open && !memory_) witness_place_.reset();
  key_ = services_.keys.acquire(statement_->circuit_id(), *job_);
  if (!witness_place_) {
    witness_place_.emplace(witness_line(services_, job_->label()), job_->label().rank);
  }
  lanes_ = choose_lanes(services_.dispatcher, *key_);
}

void Pipeline::wait_for_room() {
  set_stage(Stage::kQueued);
  witness_place_->wait(job_->stop_token());
  job_->checkpoint();
  uint64_t bytes = partitions_ * r1cs::Witness::bytes(*key_->key.circuit);
  for (const Lane* lane : lanes_) bytes += lane->needs(*key_).least.host_bytes;
  memory_.emplace(services_.budget, bytes, *job_, [&](uint64_t missing, bool pressing) {
    return reclaim_host_memory(services_.dispatcher, missing, pressing);
  });
}

void Pipeline::start_warming_key() {
  // A PoSt job reads its key once, and streaming it takes less time than pinning it.
  const bool pin = claim_of(job_->label().kind) == kSealing;
  warming_ = start_warming(services_.dispatcher, job_, key_.shared(), lanes_,
                           {services_.settings.eviction_min_idle, pin});
}

void Pipeline::make_witnesses(Steps& steps) {
  const Job::Busy busy(*job_);
  set_stage(Stage::kWitness);
  const uint64_t bytes = r1cs::Witness::bytes(*key_->key.circuit);
  const auto make = [&](size_t partition) {
    job_->checkpoint();
    const Clock::time_point start = Clock::now();
    const ScopedSpan span(*job_, Phase::kWitness, static_cast<int>(partition), bytes);
    job_->update([&](JobStatus& status) {
      status.partitions[partition].state = PartitionState::kSynthesizing;
    });
    statement_->fill_witness(partition, (*witnesses_)[partition], *job_,
                             [&](uint32_t variables) { steps.witness_advanced(variables); });
    job_->update([&](JobStatus& status) {
      status.partitions[partition] = {PartitionState::kSynthesized, Clock::now() - start};
    });
    steps.witness_is_ready(partition);
  };
  // The first has all threads to itself, so that a device is at work while the rest are made.
  make(0);
  for_each_index(partitions_ - 1, [&](size_t index) { make(index + 1); });
}

void Pipeline::derive_inputs() {
  const Job::Busy busy(*job_);
  const ScopedSpan span(*job_, Phase::kVerify);
  inputs_.resize(partitions_);
  for_each_index(partitions_, [&](size_t partition) {
    inputs_[partition] = statement_->public_inputs(partition);
  });
}

std::vector<groth16::Proof> Pipeline::run_steps() {
  const bool is_retry = witnesses_ != nullptr;
  if (!is_retry) witnesses_ = std::make_shared<Witnesses>(partitions_);
  Steps steps(services_.dispatcher, job_, key_.shared(), witnesses_, *witnesses_, lanes_,
              {&services_.provers, statement_->fills_in_order()});
  if (is_retry) {
    for (size_t index = 0; index < partitions_; ++index) steps.witness_is_ready(index);
  } else {
    make_witnesses(steps);
  }
  set_stage(Stage::kProving);
  if (!is_retry) derive_inputs();
  steps.wait();
  const Job::Busy busy(*job_);
  set_stage(Stage::kVerifying);
  return steps.assemble();
}

std::optional<uint32_t> Pipeline::first_invalid(std::span<const groth16::Proof> proofs) const {
  const Job::Busy busy(*job_);
  const ScopedSpan span(*job_, Phase::kVerify);
  std::vector<uint8_t> valid(partitions_);
  for_each_index(partitions_, [&](size_t partition) {
    valid[partition] =
        static_cast<uint8_t>(groth16::verify(key_->key.vk, proofs[partition], inputs_[partition]));
  });
  const auto invalid = std::ranges::find(valid, 0);
  if (invalid == valid.end()) return std::nullopt;
  return invalid - valid.begin();
}

}  // namespace filprove::engine
