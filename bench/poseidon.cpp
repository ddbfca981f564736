// Times the GPU's Poseidon on nodes that are on the device already, and checks a sample of the
// digests on the CPU.
//
//   poseidon_bench [WARPS...]
//
// Prints a JSON line for each arity and each number of warps on a multiprocessor.
#include <iostream>

#include "cuda/tune/poseidon_problem.h"

namespace filprove::cuda {
namespace {

void run(std::vector<std::string> choices) {
  constexpr uint32_t kHashes = 1 << 21;
  constexpr int kRuns = 3;
  if (choices.empty()) choices = {"auto"};
  Device device({.limit_bytes = uint64_t{4} << 30});
  Work work;
  Step step(device, work);
  const Arena arena = device.scratch(uint64_t{1} << 30, 0);
  for (const uint32_t arity : {11, 8, 2}) {
    PoseidonProblem problem(step, arity, kHashes, arena);
    for (const std::string& warps : choices) {
      groth16::Tuning tuning;
      tuning.set("tree_warps=" + warps);
      device.tune(tuning);
      const double rate = kHashes / time_problem(step, problem, kRuns) / 1e6;
      std::cout << R"({"arity": )" << arity << R"(, "warps": )" << hash_grid(device, arity).warps
                << R"(, "million_hashes_per_second": )" << rate << "}\n";
    }
  }
}

}  // namespace
}  // namespace filprove::cuda

int main(int count, char** arguments) {
  try {
    filprove::cuda::run({arguments + 1, arguments + count});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
