// Poseidon hashes of random nodes, for timing. The host checks a sample of the digests.
#pragma once

#include "cuda/trees/tree_hasher.h"
#include "cuda/tune/problems.h"

namespace filprove::cuda {

class PoseidonProblem final : public Problem {
 public:
  PoseidonProblem(Step& step, uint32_t arity, uint32_t count, Arena arena);

  void run() override;
  bool is_right() override;

 private:
  Step& step_;
  std::vector<Node> pattern_;  // which the inputs repeat
  Hashes hashes_;
};

}  // namespace filprove::cuda
