#include "engine/diagnosis.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>

#include "base/log.h"
#include "cpu/backend.h"
#include "groth16/prover.h"

namespace filprove::engine {
namespace {

class Diagnosis {
 public:
  Diagnosis(Services& services, const FailedProof& failed)
      : services_(services),
        failed_(failed),
        job_(*failed.job),
        id_(failed.key->id),
        witness_(&(*failed.witnesses)[failed.partition], 1) {}

  void run() {
    if (!std::ranges::equal(std::span(witness_[0].inputs).subspan(1), failed_.inputs)) {
      check_input();
      fail(Fault::kInput, "partition ", failed_.partition,
           " of the vanilla proof is for other public inputs than the request gives");
    }
    // In the order in which proofs failed, so that nobody overtakes a diagnosis that has begun.
    Line::Place turn(services_.diagnosis_line,
                     services_.queue.next_rank(job_.label().rank.priority));
    turn.wait(job_.stop_token());
    job_.checkpoint();
    if (failed_.key->retired) return;  // by the diagnosis of a job ahead, or for a newer file
    plain_ = private_copy(*failed_.key, /*derived=*/false);

    std::vector<Lane*> wrong;
    bool any_right = false;
    for (Lane* lane : failed_.lanes) {
      if (is_right_on(*lane, plain_)) {
        any_right = true;
      } else {
        wrong.push_back(lane);
      }
    }
    if (!any_right) {
      check_input();
      if (const std::string why = why_corrupt(); !why.empty())
        return services_.keys.condemn(*failed_.key, why);
    }
    // Only now, so that a false input does not cost other jobs their warm key.
    failed_.key->retired = true;
    for (const Lane* lane : wrong) {
      services_.dispatcher.lose(lane->device(),
                                "it is faulty: from a sound input and a sound key "
                                "it made a proof that fails verification");
    }
    if (wrong.empty()) blame_what_is_left();
  }

 private:
  [[nodiscard]] const groth16::ProvingKey& plain() const { return plain_->key; }

  bool is_right_on(Lane& lane, const KeyLease& key) {
    Lane* const only = &lane;
    Steps steps(services_.dispatcher, failed_.job, key.shared(), failed_.witnesses, witness_,
                {&only, 1});
    steps.witness_is_ready(0);
    try {
      steps.wait();
    } catch (const Error& error) {
      if (error.fault() != Fault::kDevice) throw;
      return false;
    }
    return groth16::verify(plain().vk, steps.assemble()[0], failed_.inputs);
  }

  void check_input() {
    const Job::Busy busy(job_);
    const ScopedSpan span(job_, Phase::kVerify);
    services_.catalog.check(failed_.statement, job_);
  }

  // Empty if the key is sound.
  std::string why_corrupt() {
    const Job::Busy busy(job_);
    const ScopedSpan span(job_, Phase::kVerify);
    const InputFile& file = *plain().queries[groth16::kH].file;
    const bool official = is_official(plain().vk, id_, services_.catalog.keys);
    if (official) {
      const std::string digest = groth16::key_digest(file, job_);
      const std::string_view published = services_.catalog.keys.official_key(id_).params_digest;
      if (digest != published) {
        return concat(file.path().string(), " is corrupt: its digest is ", digest, ", not ",
                      published);
      }
    }
    if (failed_.lanes.front()->is_gpu() && is_right_on_cpu()) return {};
    if (!official) {
      return concat(file.path().string(),
                    " is corrupt, or is for another circuit: with a sound input "
                    "it gives proofs that fail verification, even on the CPU");
    }
    fail(Fault::kMachine,
         "the proof fails verification although the input is sound, the key has its published "
         "digest and the CPU was tried: this is a defect of filprove or of the host's memory");
  }

  bool is_right_on_cpu() {
    log_warn("no GPU gives a valid proof, so the CPU tries one partition, to tell key from GPU",
             {{"job", job_.label().id}});
    const auto backend = cpu::open_backend();
    const uint64_t needed = backend->needs(*plain().circuit).least.host_bytes;
    const uint64_t loan = services_.budget.lend(needed);
    const absl::Cleanup repays = [&] { services_.budget.repay(loan); };
    if (loan < needed) {
      fail(Fault::kMachine,
           "the proof fails verification although the input is sound, so the key or every GPU is "
           "at fault; the memory budget has no room to let the CPU decide");
    }
    const auto loaded = backend->load({plain_.shared(), &plain()});
    const groth16::Proof proof = groth16::prove(plain(), *loaded, witness_, job_)[0];
    return groth16::verify(plain().vk, proof, failed_.inputs);
  }

  // Every device is right with the plain key.
  void blame_what_is_left() {
    if (failed_.key->key.is_derived()) {
      const KeyLease derived = private_copy(*failed_.key, /*derived=*/true);
      const auto is_right = [&](Lane* lane) { return is_right_on(*lane, derived); };
      if (!std::ranges::all_of(failed_.lanes, is_right)) {
        return services_.keys.distrust_derived(
            *failed_.key,
            "twice it gave a proof that fails verification, where the plain key gives a valid one");
      }
    }
    log_warn(
        "the fault did not repeat: a device or the key's copy in memory was at fault, so the key "
        "is loaded again",
        {{"job", job_.label().id}, {"circuit", id_.name()}});
  }

  Services& services_;
  const FailedProof& failed_;
  Job& job_;
  filecoin::CircuitId id_;
  std::span<const r1cs::Witness> witness_;
  KeyLease plain_;
};

}  // namespace

void diagnose(Services& services, const FailedProof& failed) {
  log_error("a proof failed verification; finding the cause",
            {{"job", failed.job->label().id}, {"partition", failed.partition}});
  Diagnosis(services, failed).run();
}

}  // namespace filprove::engine
