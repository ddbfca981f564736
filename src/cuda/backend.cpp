#include "cuda/backend.h"

#include "cuda/derive/key_points.h"
#include "cuda/key/loaded_key.h"
#include "cuda/trees/tree_hasher.h"

namespace filprove::cuda {
namespace {

class CudaBackend : public groth16::Backend {
 public:
  explicit CudaBackend(const Options& options) : device_(options) {}

  [[nodiscard]] groth16::DeviceInfo info() const override { return device_.info(); }

  [[nodiscard]] groth16::Needs needs(const r1cs::Circuit& circuit) const override {
    groth16::Needs needs = needs_of(circuit);
    needs.least.device_bytes += device_.overhead_bytes();
    needs.ideal.device_bytes += device_.overhead_bytes();
    return needs;
  }

  void tune(const groth16::Tuning& tuning) override { device_.tune(tuning); }

  std::unique_ptr<groth16::LoadedKey> load(
      std::shared_ptr<const groth16::ProvingKey> key) override {
    return load_key(device_, std::move(key));
  }

  void release_scratch(uint64_t keep_bytes) override {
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
};

}  // namespace

std::unique_ptr<groth16::Backend> open_backend(const Options& options) {
  return std::make_unique<CudaBackend>(options);
}

}  // namespace filprove::cuda
