// Stands in for the CUDA back end in a build that leaves it out.
#include "cuda/backend.h"

namespace filprove::cuda {

Survey survey() { return {.problem = "this build of filprove has no CUDA back end"}; }

std::unique_ptr<groth16::Backend> open_backend(const Options& /*options*/) {
  fail(Fault::kDevice, survey().problem);
}

}  // namespace filprove::cuda
