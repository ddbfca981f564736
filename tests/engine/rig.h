// An engine on fake GPUs, in which one tiny circuit stands in for all twenty.
#pragma once

#include <tbb/global_control.h>

#include <mutex>

#include "base/log.h"
#include "engine/engine.h"
#include "engine/fake_gpu.h"
#include "keys/folder.h"
#include "support/eventually.h"
#include "support/toy_key.h"

namespace filprove::toy {

using filecoin::CircuitId;
using filecoin::Kind;

inline constexpr CircuitId kPorep{Kind::kPorep, 2048};
inline constexpr CircuitId kTenPartitions{Kind::kPorep, uint64_t{32} << 30};
inline constexpr CircuitId kSnap{Kind::kSnap, 2048};
inline constexpr CircuitId kWindow{Kind::kWindowPost, 2048};
inline constexpr CircuitId kWinning{Kind::kWinningPost, 2048};

inline const Key& tiny_key() {
  static const Key key(random_circuit(1, 2, 3, 2), *cpu::open_backend());
  return key;
}

inline r1cs::Witness tiny_witness(uint64_t sector, uint32_t partition) {
  return random_witness(*tiny_key().circuit, (sector * 100) + partition);
}

inline std::vector<Fr> tiny_inputs(uint64_t sector, uint32_t partition) {
  const std::vector<Fr> inputs = tiny_witness(sector, partition).inputs;
  return {inputs.begin() + 1, inputs.end()};
}

// The sector number seeds the witness, and `vanilla_proof` may name a flaw.
class TinyStatement : public filecoin::Statement {
 public:
  TinyStatement(filecoin::Request request, Gate& last_witness)
      : request_(std::move(request)), last_witness_(last_witness) {
    if (has("malformed")) fail(Fault::kInput, "the request is ", request_.vanilla_proof);
  }

  [[nodiscard]] bool has(std::string_view flaw) const {
    return request_.vanilla_proof.starts_with(flaw);
  }
  [[nodiscard]] CircuitId circuit_id() const override {
    return {request_.kind, request_.sector_size};
  }
  [[nodiscard]] std::vector<Fr> public_inputs(uint32_t partition) const override {
    return tiny_inputs(request_.sector_number + (has("other inputs") ? 1 : 0), partition);
  }
  [[nodiscard]] r1cs::Witness witness(uint32_t partition, Work& work) const override {
    if (partition + 1 == circuit_id().partitions()) last_witness_.pass(work);
    if (has("bad path") && partition >= 3) fail(Fault::kInput, "a bad path in ", partition);
    if (has("no memory")) throw std::bad_alloc();
    r1cs::Witness witness = tiny_witness(request_.sector_number, partition);
    if (has("false row")) witness.fields[0] += Fr::one();
    return witness;
  }

 private:
  filecoin::Request request_;
  Gate& last_witness_;
};

inline engine::Submission job(CircuitId id, std::string name, uint64_t sector = 1,
                              engine::Priority priority = engine::Priority::kDefault) {
  return {.request = {.kind = id.kind, .sector_size = id.sector_bytes, .sector_number = sector},
          .request_id = std::move(name),
          .priority = priority};
}

inline engine::Submission flawed(CircuitId id, std::string flaw) {
  engine::Submission submission = job(id, "flawed");
  submission.request.vanilla_proof = std::move(flaw);
  return submission;
}

inline bool proves(std::string_view proof, uint64_t sector, uint32_t partitions = 1) {
  constexpr size_t kBytes = groth16::Proof::kBytes;
  bool valid = proof.size() == partitions * kBytes;
  for (uint32_t i = 0; valid && i < partitions; ++i) {
    valid = verify(tiny_key().plain->vk, groth16::Proof::decode(proof.substr(i * kBytes, kBytes)),
                   tiny_inputs(sector, i));
  }
  return valid;
}

class Rig : public testing::Test, public telemetry::Observer {
 public:
  Rig() {
    set_log_level(LogLevel::kOff);
    settings.keys.path = folder / "";
    // So that on a loaded machine, too, a job sees the files that a test has just written.
    settings.key_patience = std::chrono::seconds(60);
    for (const CircuitId id : {kPorep, kTenPartitions, kSnap, kWindow, kWinning}) add_key(id);
  }
  // Not in the destructor, where the observer would be half gone.
  void TearDown() override {
    for (Controls& controls : gpu) controls.step_gate.open();
    engine.reset();
  }

  [[nodiscard]] keys::KeyFiles files(CircuitId id) const {
    return keys::key_files(settings.keys, id, catalog().keys);
  }
  void add_key(CircuitId id) const { copy_file(tiny_key().paths.params, files(id).params); }
  void add_derived_key(CircuitId id) const {
    copy_file(tiny_key().paths.derived, files(id).derived);
  }

  // Swaps two points of H, which leaves every length and every point valid.
  void corrupt_key(CircuitId id) const {
    std::string bytes = read_file(files(id).params);
    char* const h = &bytes[tiny_key().plain->queries[groth16::kH].offset];
    std::swap_ranges(h, h + G1Affine::kBytes, h + G1Affine::kBytes);
    write_file(files(id).params, bytes);
  }

  [[nodiscard]] engine::Catalog catalog() const {
    return {[this](const filecoin::Request& request, Work& /*work*/) {
              return std::make_unique<TinyStatement>(request, last_witness);
            },
            [](const filecoin::Statement& statement, Work& /*work*/) {
              if (dynamic_cast<const TinyStatement&>(statement).has("false row")) {
                fail(Fault::kInput, "row 7 does not hold");
              }
            },
            {[](CircuitId /*id*/) { return tiny_key().circuit; },
             [this](CircuitId id) {
               return filecoin::OfficialKey{id.name() + ".params", id.name() + ".vk", params_digest,
                                            vk_digest};
             }}};
  }

  std::vector<engine::Device> devices(int count = 1) {
    std::vector<engine::Device> made;
    for (int i = 0; i < count; ++i) {
      made.emplace_back(std::make_unique<FakeGpu>(i, gpu[i]),
                        std::make_unique<FakeGpu>(i, urgent[i]));
    }
    return made;
  }
  void start(int count = 1) {
    engine.emplace(settings, devices(count), telemetry::Observers{this}, catalog());
  }

  // Submits a job, and returns once its first step waits at the gate of the first GPU.
  engine::Ticket hold(engine::Submission submission) {
    gpu[0].step_gate.shut();
    engine::Ticket ticket = engine->submit(std::move(submission));
    EXPECT_TRUE(eventually([&] { return gpu[0].step_gate.waiting() == 1; }));
    return ticket;
  }

  [[nodiscard]] bool reaches(const engine::Ticket& ticket, engine::Stage stage) const {
    return eventually([&] {
      return std::ranges::any_of(engine->status().jobs, [&](const engine::JobStatus& status) {
        return status.id == ticket.id() && status.stage == stage && status.circuit;
      });
    });
  }

  [[nodiscard]] engine::KeyStatus key(CircuitId id) const {
    for (const engine::KeyStatus& status : engine->status().keys) {
      if (status.circuit == id) return status;
    }
    return {};
  }

  void job_ended(const telemetry::JobRecord& record) override {
    const std::scoped_lock lock(mutex_);
    ended_.push_back(record.job);
  }
  std::vector<std::string> ended() {
    const std::scoped_lock lock(mutex_);
    return ended_;
  }

  // The pool is not built for ThreadSanitizer, so its loops stay on the threads that call them.
  tbb::global_control no_pool{tbb::global_control::max_allowed_parallelism, 1};
  Work no_work;
  const uint64_t key_bytes = tiny_key().plain->bytes();
  std::string params_digest = groth16::key_digest({tiny_key().paths.params, Fault::kKey}, no_work);
  std::string vk_digest = groth16::key_digest(tiny_key().plain->vk.encode());
  Folder folder;
  mutable Gate last_witness;
  std::array<Controls, 3> gpu;
  std::array<Controls, 3> urgent;
  engine::Settings settings;
  std::optional<engine::Engine> engine;

 private:
  std::mutex mutex_;
  std::vector<std::string> ended_;
};

}  // namespace filprove::toy
