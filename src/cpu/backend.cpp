#include "cpu/backend.h"

#include <oneapi/tbb/info.h>

#include "cpu/key_points.h"
#include "cpu/loaded_key.h"
#include "cpu/tree_hasher.h"

namespace filprove::cpu {
namespace {

class CpuBackend : public groth16::Backend {
 public:
  [[nodiscard]] groth16::DeviceInfo info() const override {
    return {.name = concat("CPU, ", tbb::info::default_concurrency(), " threads")};
  }

  [[nodiscard]] groth16::Needs needs(const r1cs::Circuit& circuit) const override {
    const uint64_t working = working_bytes(circuit, tuning_);
    uint64_t points = 0;
    for (const groth16::Query query : groth16::kProvingQueries) {
      points += groth16::point_bytes(query) * groth16::query_size(circuit, query);
    }
    return {.least = {.host_bytes = working}, .ideal = {.host_bytes = working + points}};
  }

  void tune(const groth16::Tuning& tuning) override { tuning_ = tuning; }

  std::unique_ptr<groth16::LoadedKey> load(
      std::shared_ptr<const groth16::ProvingKey> key) override {
    return load_key(std::move(key), tuning_);
  }

  // There is no scratch area: each step allocates and frees its own memory.
  void release_scratch(uint64_t /*keep_bytes*/) override {}

  std::unique_ptr<groth16::Multiplier> multiplier(const G1& base) override {
    return make_multiplier(base);
  }
  std::unique_ptr<groth16::Multiplier> multiplier(const G2& base) override {
    return make_multiplier(base);
  }

  void run(const groth16::PointProgram& program, std::span<const uint8_t> inputs,
           std::span<uint8_t> outputs, Work& work) override {
    run_program(program, inputs, outputs, work);
  }

  TreeHasher& tree_hasher() override { return tree_hasher_; }

 private:
  groth16::Tuning tuning_;
  CpuTreeHasher tree_hasher_;
};

}  // namespace

std::unique_ptr<groth16::Backend> open_backend() { return std::make_unique<CpuBackend>(); }

}  // namespace filprove::cpu
