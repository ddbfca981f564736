#include "cuda/derive/key_points.h"
#include "cuda/device/step.h"
#include "cuda/kernels/key_points.h"
#include "math/fixed_base.h"

namespace filprove::cuda {
namespace {

template <class Group>
class CudaMultiplier : public groth16::Multiplier {
 public:
  CudaMultiplier(Device& device, const Point<Group>& base) : device_(device), host_table_(base) {}

  std::span<const uint8_t> multiply(std::span<const Fr> scalars) override {
    Work work;
    Step step(device_, work);
    if (host_table_.fit(scalars.size())) {
      const auto table = host_table_.table();
      table_ = device_.allocate(table.size_bytes());
      step.upload(table_.data(), table.data(), table.size_bytes());
    }
    const size_t bytes = scalars.size() * Affine<Group>::kBytes;
    const uint64_t needed = bytes + scalars.size_bytes() + (2 * Arena::kAlignment);
    Arena arena = device_.scratch(needed, needed);
    auto* points = arena.take<Affine<Group>>(scalars.size());
    enqueue_multiples(step.stream(), reinterpret_cast<const Affine<Group>*>(table_.data()),
                      host_table_.windows(), step.upload(arena, scalars), scalars.size(), points);

    turn_ = 1 - turn_;
    std::unique_ptr<HostBuffer>& result = results_[turn_];
    if (!result || result->bytes().size() < bytes) {
      result = std::make_unique<HostBuffer>(bytes);
      result->pin(device_.ordinal());
    }
    step.download(result->bytes().data(), points, bytes);
    return result->bytes().first(bytes);
  }

 private:
  Device& device_;
  FixedBase<Group> host_table_;
  DeviceBuffer table_;
  std::array<std::unique_ptr<HostBuffer>, 2> results_;
  int turn_ = 0;
};

}  // namespace

template <class Group>
std::unique_ptr<groth16::Multiplier> make_multiplier(Device& device, const Point<Group>& base) {
  return std::make_unique<CudaMultiplier<Group>>(device, base);
}
template std::unique_ptr<groth16::Multiplier> make_multiplier(Device&, const G1&);
template std::unique_ptr<groth16::Multiplier> make_multiplier(Device&, const G2&);

}  // namespace filprove::cuda
