// Times the GPU's Poseidon on nodes that are on the device already, and checks a sample of the
// digests on the CPU.
//
//   poseidon_bench [WARPS...]
//
// Prints a JSON line for each arity and each number of warps on a multiprocessor.
#include "math/poseidon.h"

#include <algorithm>
#include <iostream>
#include <random>

#include "cuda/device/step.h"
#include "cuda/trees/poseidon_tables.h"
#include "cuda/trees/tree_hasher.h"

namespace filprove::cuda {
namespace {

constexpr uint32_t kHashes = 1 << 21;
constexpr size_t kRuns = 5;
constexpr uint32_t kChecked = 2000;

bool measure(Step& step, Arena arena, uint32_t arity, std::span<const Node> inputs,
             const Node* on_card) {
  // As in a sector: the children of a node are neighbours, and the layers of a column far apart.
  const bool is_column = arity != kTreeArity;
  const Hashes hashes{arity,
                      step.upload(arena, poseidon_tables(arity)),
                      on_card,
                      is_column ? 1 : arity,
                      is_column ? kHashes : 1,
                      arena.take<Node>(kHashes),
                      kHashes};
  const HashGrid grid = hash_grid(step.device(), arity);
  step.stream().clear(hashes.digests, kHashes * sizeof(Node));
  std::vector<double> seconds;
  while (seconds.size() < kRuns) {
    const Event start = step.stream().mark();
    enqueue_poseidon(step.stream(), grid, hashes);
    const Event end = step.stream().mark();
    end.wait();
    seconds.push_back(std::chrono::duration<double>(end.since(start)).count());
  }
  std::ranges::sort(seconds);

  std::vector<Node> digests(kHashes);
  step.download(digests.data(), hashes.digests, kHashes * sizeof(Node));
  bool right = true;
  for (size_t i = 0; i < kHashes; i += (kHashes / kChecked) | 1) {
    std::vector<Fr> preimage;
    for (size_t j = 0; j < arity; ++j) {
      preimage.push_back(
          Fr::from_limbs(inputs[(i * hashes.hash_stride) + (j * hashes.input_stride)]));
    }
    right &= Poseidon::of_arity(arity).hash(preimage).to_limbs() == digests[i];
  }
  std::cout << R"({"arity": )" << arity << R"(, "warps": )" << grid.warps
            << R"(, "million_hashes_per_second": )" << kHashes / seconds[kRuns / 2] / 1e6
            << R"(, "right": )" << std::boolalpha << right << "}\n";
  return right;
}

int run(std::vector<std::string> choices) {
  if (choices.empty()) choices = {"auto"};
  Device device({.limit_bytes = uint64_t{4} << 30});
  Work work;
  Step step(device, work);
  std::vector<Node> inputs(size_t{Poseidon::kMaxArity} * kHashes);
  std::mt19937_64 random(1);
  for (Node& node : inputs) node = {random(), random(), random(), random() >> 2};
  Arena arena = device.scratch(uint64_t{1} << 30, 0);
  const Node* on_card = step.upload(arena, inputs);
  bool right = true;
  for (const std::string& warps : choices) {
    groth16::Tuning tuning;
    tuning.set("tree_warps=" + warps);
    device.tune(tuning);
    for (const uint32_t arity : {11, 8, 2}) right &= measure(step, arena, arity, inputs, on_card);
  }
  return right ? 0 : 1;
}

}  // namespace
}  // namespace filprove::cuda

int main(int count, char** arguments) {
  try {
    return filprove::cuda::run({arguments + 1, arguments + count});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
