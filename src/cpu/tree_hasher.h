// Hashes a sector's trees on all cores.
#pragma once

#include "math/tree_hasher.h"

namespace filprove::cpu {

class CpuTreeHasher : public TreeHasher {
 public:
  void hash(std::span<const TreeRows> trees, Work& work) override;
};

}  // namespace filprove::cpu
