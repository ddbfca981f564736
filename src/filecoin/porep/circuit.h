// The PoRep circuit: each challenged node's labels are the hashes of its parents' labels, and its
// replica is its data plus its last label.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "filecoin/merkle_proof.h"
#include "filecoin/porep/seal.h"

namespace filprove::filecoin::porep {

// A node's labels, one for each layer, and the path of their hash in tree C.
struct Column {
  std::vector<Fr> labels;
  MerkleProof path;
};

// The answer to one challenge.
struct Opening {
  static Opening blank(const SectorSize& size);

  MerkleProof data;
  MerkleProof replica;
  Column column;
  std::array<Column, kParents> parents;
};

// Layers count from 0 here. The first has no expander parents.
constexpr size_t parents_in_layer(size_t layer) { return layer == 0 ? kDrgParents : kParents; }
// Which of a parent's labels goes into a label of this layer.
constexpr size_t parent_layer(size_t parent, size_t layer) {
  return parent < kDrgParents ? layer : layer - 1;
}

// Throws kInput, naming the partition and the challenge, when the values do not satisfy it.
void describe(r1cs::Builder& builder, const Seal& seal, uint32_t partition,
              std::span<const Opening> openings);

}  // namespace filprove::filecoin::porep
