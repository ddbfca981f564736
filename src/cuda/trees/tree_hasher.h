// Hashes a sector's trees on a GPU, in the back end's scratch area.
#pragma once

#include "cuda/device/device.h"
#include "cuda/trees/poseidon.h"
#include "math/tree_hasher.h"

namespace filprove::cuda {

// As many warps as the tuning asks for and the card's shared memory holds.
HashGrid hash_grid(const Device& device, uint32_t arity);

class CudaTreeHasher : public TreeHasher {
 public:
  explicit CudaTreeHasher(Device& device) : device_(device) {}

  [[nodiscard]] Allocator allocator() const override;
  void hash(std::span<const TreeRows> trees, Work& work) override;

 private:
  Device& device_;
};

}  // namespace filprove::cuda
