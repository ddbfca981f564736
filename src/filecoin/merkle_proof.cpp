#include "filecoin/merkle_proof.h"

#include <algorithm>

namespace filprove::filecoin {

using r1cs::TreeHash;

std::vector<PathPart> path_parts(const r1cs::TreeShape& tree) {
  constexpr size_t kMaxBaseLevels = 9;
  const PathPart levels = tree.levels;
  if (tree.hash == TreeHash::kSha256) return {levels};
  std::vector<PathPart> parts = {levels.first(std::min(levels.size(), kMaxBaseLevels))};
  for (size_t i = kMaxBaseLevels; i < levels.size(); ++i) parts.push_back(levels.subspan(i, 1));
  return parts;
}

void expect_claim(const r1cs::Builder& builder, const MerkleProof& proof,
                  const Inclusion& expected) {
  builder.expect(proof.index == expected.node, "wrong challenge: the Merkle path of ",
                 expected.name, " opens node ", proof.index, " instead of node ", expected.node);
  builder.expect(proof.leaf == expected.leaf.value, "the Merkle path of ", expected.name,
                 " starts from a leaf that does not match the data beside it");
  builder.expect(proof.root == expected.root.value, "the Merkle path of ", expected.name,
                 " states the root of another tree");
}

void enforce_root(r1cs::Builder& builder, const r1cs::Num& reached, const Inclusion& expected) {
  builder.expect(r1cs::enforce_equal(builder, reached, expected.root), "the Merkle path of ",
                 expected.name, " does not reach its root");
}

void enforce_inclusion(r1cs::Builder& builder, const r1cs::TreeShape& tree,
                       const MerkleProof& proof, const Inclusion& expected) {
  expect_claim(builder, proof, expected);
  enforce_root(builder, r1cs::open_path(builder, tree, expected.leaf, proof.index, proof.siblings),
               expected);
}

Fr replica_commitment(const Fr& comm_c, const Fr& comm_r_last) {
  return r1cs::hash_children(TreeHash::kPoseidon, std::array{comm_c, comm_r_last});
}

r1cs::Num replica_commitment(r1cs::Builder& builder, const r1cs::Num& comm_c,
                             const r1cs::Num& comm_r_last) {
  return r1cs::hash_children(builder, TreeHash::kPoseidon, std::array{comm_c, comm_r_last});
}

}  // namespace filprove::filecoin
