#include "cpu/tree_hasher.h"

#include "math/parallel.h"
#include "math/poseidon.h"

namespace filprove::cpu {
namespace {

// Node i of the row becomes the hash of input(i, 0) to input(i, arity - 1).
template <class Input>
void hash_row(std::span<Node> row, size_t arity, Work& work, const Input& input) {
  constexpr size_t kHashesPerTask = 32;
  const Poseidon& poseidon = Poseidon::of_arity(arity);
  for_pieces(row.size(), kHashesPerTask, [&](size_t begin, size_t end) {
    work.checkpoint();
    std::array<Fr, Poseidon::kMaxArity> preimage;
    for (size_t i = begin; i < end; ++i) {
      for (size_t j = 0; j < arity; ++j) preimage[j] = Fr::from_limbs(input(i, j));
      row[i] = poseidon.hash(std::span(preimage).first(arity)).to_limbs();
    }
  });
}

}  // namespace

void CpuTreeHasher::hash(std::span<const TreeRows> trees, Work& work) {
  for (const TreeRows& tree : trees) {
    const ScopedSpan span(work, tree.phase);
    for (size_t level = 0; level < tree.rows.size(); ++level) {
      if (level == 0 && tree.inputs.size() > 1) {
        hash_row(tree.rows[0], tree.inputs.size(), work,
                 [&](size_t i, size_t layer) { return tree.inputs[layer][i]; });
        continue;
      }
      const Node* below = level == 0 ? tree.inputs[0].data() : tree.rows[level - 1].data();
      hash_row(tree.rows[level], kTreeArity, work,
               [&](size_t i, size_t child) { return below[(kTreeArity * i) + child]; });
    }
  }
}

}  // namespace filprove::cpu
