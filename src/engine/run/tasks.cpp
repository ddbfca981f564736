// What each kind of task does. A body is made under the lock and runs without it, so it takes along
// all that it uses.
#include <absl/cleanup/cleanup.h>

#include <algorithm>

#include "cpu/backend.h"
#include "engine/run/runner.h"
#include "groth16/derived_file.h"
#include "keys/deriver.h"

namespace filprove::engine {
namespace {

using core::Report;
using core::TaskKind;
using filecoin::CircuitId;

// Passes a derivation's progress on.
class DerivationWork : public Work {
 public:
  DerivationWork(Work& task, std::function<void(double)> tell)
      : task_(task), tell_(std::move(tell)) {}

  void checkpoint() override { task_.checkpoint(); }
  void progress(std::string_view task, uint64_t done, uint64_t total) override {
    if (task != groth16::kDerivingTask) return;
    tell_(100.0 * static_cast<double>(done) / static_cast<double>(total));
  }

 private:
  Work& task_;
  std::function<void(double)> tell_;
};

core::KeyFacts facts_of(const keys::OpenKey& open) {
  return {open.key.bytes(),
          open.key.is_derived(),
          open.params_file,
          open.derived_file,
          open.plain.queries[groth16::kH].file->path(),
          open.key.is_derived() ? open.key.derived_file->path() : ""};
}

}  // namespace

// A thread that hangs in the key folder outlives the engine, and must then not reach what the
// caller's catalog refers to.
void Runner::guard_catalog() {
  struct Copy {
    filecoin::OfficialKey names;
    std::string params_digest;
    std::string vk_digest;
  };
  const auto copies = std::make_shared<std::map<CircuitId, Copy>>();
  for (const CircuitId id : filecoin::all_circuits()) {
    const filecoin::OfficialKey key = catalog_.keys.official_key(id);
    (*copies)[id] = {key, std::string(key.params_digest), std::string(key.vk_digest)};
  }
  catalog_.keys.official_key = [copies](CircuitId id) {
    const auto& [names, params_digest, vk_digest] = copies->at(id);
    return filecoin::OfficialKey{names.params_name, names.vk_name, params_digest, vk_digest};
  };
  catalog_.keys.compiled_circuit = [this, compile = catalog_.keys.compiled_circuit](CircuitId id) {
    ++compiling_;
    const absl::Cleanup leaves = [&] { --compiling_; };
    if (is_stopping_) fail(Fault::kCancelled, "the engine is stopping");
    return compile(id);
  };
}

core::CardFacts Runner::install(size_t card, Device& device) {
  if (!device.main) {
    return {.name = concat("gpu", device.card.ordinal), .problem = device.card.problem};
  }
  core::CardFacts facts{.is_gpu = device.main->info().is_gpu,
                        .wants_tuning = !device.main->is_measured()};
  for (auto* const backend : {&device.main, &device.urgent}) {
    if (!*backend) continue;
    (*backend)->tune(tuning_);
    const core::WorkerId id = (2 * card) + facts.limit_bytes.size();
    facts.limit_bytes.push_back((*backend)->info().limit_bytes);
    workers_[id] = std::make_shared<Worker>(std::move(*backend), core::is_urgent(id));
  }
  facts.name = workers_[2 * card]->name();
  return facts;
}

Runner::Body Runner::job_task(const core::Task& task) {
  if (task.kind == TaskKind::kRelease) {
    return [last = std::move(entries_.extract(task.job).mapped())](Work&) { return Report(); };
  }
  const Entry& entry = entries_.at(task.job);
  if (entry.proof) {
    return [this, task, proof = entry.proof, workers = workers_of(task.workers),
            key = task.key != 0 ? keys_.at(task.key) : nullptr](Work& work) -> Report {
      if (task.kind == TaskKind::kParse) return proof->parse(work);
      if (task.kind == TaskKind::kVerify) return proof->verify(*key, work);
      if (task.kind == TaskKind::kExamine) {
        return proof->examine(task, *key, workers[0]->backend().info().is_gpu, work);
      }
      const auto offer = [&](auto steps) { post(core::Offered{task.id, std::move(steps)}); };
      proof->prepare(task, key, workers, offer, work);
      return {};
    };
  }
  return [this, task, job = entry.job, run = entry.run](Work& work) -> Report {
    const RunPiece run_one = [&](Piece piece) {
      run_piece(task.job, task.id, std::move(piece), work);
    };
    if (run) {
      job->set_result(run(run_one, work));
      return {};
    }
    DerivationWork deriving(work,
                            [&](double percent) { post(core::Progressed{task.job, percent}); });
    const bool is_asked_for = std::ranges::count(settings_.derive, task.circuit) > 0;
    const auto run_call = [&](const groth16::ProgramCall& call) {
      run_one([call](groth16::Backend& backend, Work& on_card) { call.run_on(backend, on_card); });
    };
    return core::Derived{keys::ensure_derived(settings_.keys, task.circuit, catalog_.keys,
                                              /*needs_ample_room=*/!is_asked_for, run_call,
                                              deriving)};
  };
}

Runner::Body Runner::own_task(const core::Start& start) {
  const core::Task& task = start.task;
  switch (task.kind) {
    case TaskKind::kScan:
      return [this](Work& work) {
        core::Scanned scan;
        for (const CircuitId id : filecoin::all_circuits()) {
          work.checkpoint();
          scan.listings[id] = keys::list_key(keys::key_files(settings_.keys, id, catalog_.keys));
        }
        return scan;
      };
    case TaskKind::kLook:
      return [this, start, open = task.key != 0 ? keys_.at(task.key) : nullptr](Work&) {
        auto [findings, key] =
            keys::load_key(settings_.keys, catalog_.keys, *start.order, open.get());
        if (!key) return core::Looked{std::move(findings)};
        const Lock lock(mutex_);
        keys_[start.task.id] = key;
        return core::Looked{std::move(findings), facts_of(*key)};
      };
    case TaskKind::kMeasure:
      return [this, task, workers = workers_of(task.workers)](Work&) {
        const auto circuit = catalog_.keys.compiled_circuit(task.circuit);
        core::Measured measured{task.circuit.partitions() * r1cs::Witness::bytes(*circuit),
                                cpu::open_backend()->needs(*circuit).least.host_bytes};
        for (size_t index = 0; index < workers.size(); ++index) {
          measured.needs[task.workers[index]] = workers[index]->backend().needs(*circuit);
        }
        return measured;
      };
    case TaskKind::kCheckKey:
      if (task.key != 0) {
        return [key = keys_.at(task.key)](Work& work) {
          groth16::check_derived_points(*key->key.derived_file, work);
          return Report();
        };
      }
      return [this, id = task.circuit](Work& work) {
        const keys::Inspection found = keys::inspect_key(settings_.keys, id, catalog_.keys);
        if (!found.plain) fail(Fault::kKey, found.entry.problem);
        return core::Checked{found.listing.params.id,
                             keys::find_corruption(*found.plain->queries[groth16::kH].file, id,
                                                   catalog_.keys, found.entry.is_official, work)};
      };
    case TaskKind::kOpenCard:
      return [this, card = task.card](Work&) {
        Device device = devices_[card].open();
        const Lock lock(mutex_);
        return install(card, device);
      };
    default:  // kCloseKey: closing a file can hang as reading it can
      return [last = std::move(keys_.extract(task.key).mapped())](Work&) { return Report(); };
  }
}

Runner::Body Runner::worker_task(const core::Task& task) {
  const Entry* const entry = task.job != 0 ? &entries_.at(task.job) : nullptr;
  const bool is_step = task.kind == TaskKind::kStep;
  const std::shared_ptr<Proof> proof = entry != nullptr ? entry->proof : nullptr;
  std::vector<std::shared_ptr<Attempt>> attempts;  // its own, then its guests'
  if (is_step && proof) attempts.push_back(proof->attempt());
  for (const core::JobId guest : task.guests)
    attempts.push_back(entries_.at(guest).proof->attempt());

  return [task, &worker = *workers_[task.worker], attempts, tuning = tuning_,
          proof = task.kind == TaskKind::kTrial ? proof : nullptr,
          piece = is_step && !proof ? entry->pieces.at(task.step.index) : nullptr,
          key = task.key != 0 ? keys_.at(task.key) : nullptr](Work& work) -> Report {
    for (const core::KeyId victim : task.evict) worker.evict(victim);
    switch (task.kind) {
      case TaskKind::kStep:
        if (piece) {
          piece(worker.backend(), work);
        } else {
          run_step(*attempts[0], task.step.index, worker.load(task.key, key),
                   std::span(attempts).subspan(1), work);
        }
        break;
      case TaskKind::kTrial:
        return proof->trial(worker.backend(), task.is_derived ? key->key : key->plain,
                            task.step.partition, work);
      case TaskKind::kWarm:
        return worker.warm(task.key, key, work);
      case TaskKind::kResize:
        return worker.resize(task.key, task.bytes, work);
      case TaskKind::kDrop:
        worker.drop(task.key);
        break;
      case TaskKind::kReleaseCard:
        worker.release(task.bytes);
        break;
      case TaskKind::kReserve:
        worker.backend().release_scratch(task.bytes);
        break;
      case TaskKind::kConfigure:
        worker.backend().tune(tuning);
        break;
      default:
        worker.backend().measure(work);
        log_info("device tuned",
                 {{"device", worker.name()}, {"tuning", worker.backend().info().tuning}});
    }
    return {};
  };
}

}  // namespace filprove::engine
