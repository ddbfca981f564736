#include "cuda/backend.h"

#include "base/log.h"
#include "cuda/derive/key_points.h"
#include "cuda/key/loaded_key.h"
#include "cuda/plan/circuit_plan.h"
#include "cuda/trees/tree_hasher.h"
#include "cuda/tune/trials.h"

namespace filprove::cuda {
namespace {

class CudaBackend : public groth16::Backend {
 public:
  explicit CudaBackend(const Options& options)
      : device_(options),
        tuning_folder_(options.tuning_folder),
        scope_{device_.info().name, survey().driver, options.build} {
    if (!tuning_folder_.empty()) device_.adopt(load_choices(tuning_folder_, scope_));
    // An urgent back end has too little memory to measure in, and nothing to gain.
    is_measured_ = options.urgent || !device_.choices().empty();
  }

  [[nodiscard]] groth16::DeviceInfo info() const override { return device_.info(); }

  [[nodiscard]] groth16::Needs needs(const r1cs::Circuit& circuit) const override {
    groth16::Needs needs = needs_of(device_, circuit);
    needs.least.device_bytes += device_.overhead_bytes();
    needs.ideal.device_bytes += device_.overhead_bytes();
    if (info().limit_bytes < needs.ideal.device_bytes) {
      needs.least.host_bytes += most_spilled_bytes(CircuitSize::of(circuit));
    }
    if (needs.pairs_quotients) needs.least.host_bytes += sizeof(Fr) * circuit.domain();
    return needs;
  }

  void tune(const groth16::Tuning& tuning) override { device_.tune(tuning); }

  [[nodiscard]] bool is_measured() const override { return is_measured_; }

  std::vector<groth16::Measurement> measure(Work& work) override {
    std::vector<groth16::Measurement> report = trials_.run(work);
    is_measured_ = true;
    try {
      if (!tuning_folder_.empty()) store_choices(tuning_folder_, scope_, device_.choices());
    } catch (const Error& error) {
      log_warn("the tuning holds only until the process ends", {{"reason", error.what()}});
    }
    return report;
  }

  std::unique_ptr<groth16::LoadedKey> load(
      std::shared_ptr<const groth16::ProvingKey> key) override {
    return load_key(device_, std::move(key));
  }

  void release_scratch(uint64_t keep_bytes) override {
    device_.spill_area(0);
    device_.waiting_area(0);
    device_.resize_scratch(keep_bytes - std::min(keep_bytes, device_.overhead_bytes()));
  }

  std::unique_ptr<groth16::Multiplier> multiplier(const G1& base) override {
    return make_multiplier(device_, base);
  }
  std::unique_ptr<groth16::Multiplier> multiplier(const G2& base) override {
    return make_multiplier(device_, base);
  }

  void run(const groth16::PointProgram& program, std::span<const uint8_t> inputs,
           std::span<uint8_t> outputs, Work& work) override {
    run_program(device_, program, inputs, outputs, work);
  }

  TreeHasher& tree_hasher() override { return tree_hasher_; }

 private:
  Device device_;
  CudaTreeHasher tree_hasher_{device_};
  std::filesystem::path tuning_folder_;
  TuningScope scope_;
  Trials trials_{device_};
  std::atomic<bool> is_measured_ = false;
};

}  // namespace

std::unique_ptr<groth16::Backend> open_backend(const Options& options) {
  return std::make_unique<CudaBackend>(options);
}

}  // namespace filprove::cuda
