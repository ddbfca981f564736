#include "cpu/backend.h"

#include <oneapi/tbb/info.h>

#include "cpu/key_points.h"
#include "cpu/loaded_key.h"

namespace filprove::cpu {
namespace {

class CpuBackend : public groth16::Backend {
 public:
  [[nodiscard]] groth16::DeviceInfo info() const override {
    return {.name = concat("CPU, ", tbb::info::default_concurrency(), " threads")};
  }

  [[nodiscard]] groth16::Needs needs(const r1cs::Circuit& circuit) const override {
    const uint64_t working = working_bytes(circuit, tuning_);
    return {.least = {.host_bytes = working},
            .ideal = {.host_bytes = working + groth16::key_file_bytes(circuit)}};
  }

  void tune(const groth16::Tuning& tuning) override { tuning_ = tuning; }

  std::unique_ptr<groth16::LoadedKey> load(
      std::shared_ptr<const groth16::ProvingKey> key) override {
    return load_key(std::move(key), tuning_);
  }

  // Steps take their memory as they go and keep none.
  void release_scratch() override {}

  std::unique_ptr<groth16::Multiplier> multiplier(const G1& base) override {
    return make_multiplier(base);
  }
  std::unique_ptr<groth16::Multiplier> multiplier(const G2& base) override {
    return make_multiplier(base);
  }

  void derive(const groth16::ProvingKey& plain, groth16::PointSink& sink, Work& work) override {
    cpu::derive(plain, sink, work);
  }

 private:
  groth16::Tuning tuning_;
};

}  // namespace

std::unique_ptr<groth16::Backend> open_backend() { return std::make_unique<CpuBackend>(); }

}  // namespace filprove::cpu
