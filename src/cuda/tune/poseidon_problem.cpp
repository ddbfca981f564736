#include "cuda/tune/poseidon_problem.h"

#include <random>

#include "cuda/trees/poseidon_tables.h"
#include "math/poseidon.h"

namespace filprove::cuda {
namespace {

// A prime, so that preimages repeat only after so many hashes.
constexpr size_t kPeriod = 65521;
constexpr size_t kChecked = 128;

}  // namespace

PoseidonProblem::PoseidonProblem(Step& step, uint32_t arity, uint32_t count, Arena arena)
    : step_(step), pattern_(kPeriod) {
  std::mt19937_64 random(arity);
  for (Node& node : pattern_) node = {random(), random(), random(), random() >> 2};
  const size_t nodes = size_t{arity} * count;
  Node* const inputs = arena.take<Node>(nodes);
  step.upload(inputs, pattern_.data(), std::min(nodes, kPeriod) * sizeof(Node));
  for (size_t done = kPeriod; done < nodes; done *= 2) {
    step.stream().copy(inputs + done, inputs, std::min(done, nodes - done) * sizeof(Node));
  }
  // As in a sector: the children of a node are neighbours, and the layers of a column far apart.
  const bool is_column = arity != kTreeArity;
  hashes_ = {.arity = arity,
             .tables = step.upload(arena, poseidon_tables(arity)),
             .inputs = inputs,
             .hash_stride = is_column ? 1 : arity,
             .input_stride = is_column ? count : 1,
             .digests = arena.take<Node>(count),
             .count = count};
}

void PoseidonProblem::run() {
  step_.stream().clear(hashes_.digests, hashes_.count * sizeof(Node));
  enqueue_poseidon(step_.stream(), hash_grid(step_.device(), hashes_.arity), hashes_);
}

bool PoseidonProblem::is_right() {
  std::vector<Node> digests(hashes_.count);
  step_.download(digests.data(), hashes_.digests, digests.size() * sizeof(Node));
  // An odd step reaches every lane.
  for (size_t i = 0; i < digests.size(); i += (digests.size() / kChecked) | 1) {
    std::vector<Fr> preimage;
    for (size_t j = 0; j < hashes_.arity; ++j) {
      const size_t input = (i * hashes_.hash_stride) + (j * hashes_.input_stride);
      preimage.push_back(Fr::from_limbs(pattern_[input % kPeriod]));
    }
    if (Poseidon::of_arity(hashes_.arity).hash(preimage).to_limbs() != digests[i]) return false;
  }
  return true;
}

}  // namespace filprove::cuda
