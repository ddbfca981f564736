// A Merkle proof as vanilla proofs carry it.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "r1cs/merkle.h"

namespace filprove::filecoin {

struct MerkleProof {
  static MerkleProof blank(const r1cs::TreeShape& tree) {
    return {.siblings = std::vector<Fr>(tree.siblings)};
  }

  Fr root;
  Fr leaf;
  uint64_t index = 0;
  std::vector<Fr> siblings;  // level by level, from the leaf up
};

// Both formats write a path in one to three parts: the levels of a base tree, and then each level
// above it alone. The parts point into `tree`.
using PathPart = std::span<const r1cs::TreeShape::Level>;
std::vector<PathPart> path_parts(const r1cs::TreeShape& tree);

// What a proof has to show.
struct Inclusion {
  std::string_view name;  // of the path, for messages: "tree D", say
  uint64_t node = 0;
  r1cs::Num leaf;
  r1cs::Num root;
};

// While filling, throws kInput unless the proof states the node, leaf and root that were expected.
void expect_claim(const r1cs::Builder& builder, const MerkleProof& proof,
                  const Inclusion& expected);
// Constrains the root that a path reaches to the expected one. Throws kInput if they differ.
void enforce_root(r1cs::Builder& builder, const r1cs::Num& reached, const Inclusion& expected);
// The two checks above, with the path's rows between them. Its index becomes a public input.
void enforce_inclusion(r1cs::Builder& builder, const r1cs::TreeShape& tree,
                       const MerkleProof& proof, const Inclusion& expected);

// The commitment to a replica, from the roots of its trees C and R.
Fr replica_commitment(const Fr& comm_c, const Fr& comm_r_last);
r1cs::Num replica_commitment(r1cs::Builder& builder, const r1cs::Num& comm_c,
                             const r1cs::Num& comm_r_last);

}  // namespace filprove::filecoin
