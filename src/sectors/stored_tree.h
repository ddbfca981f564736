// Reads Merkle paths from the files of tree C or tree R, on the CPU.
#pragma once

#include <span>
#include <vector>

#include "filecoin/merkle_proof.h"
#include "sectors/node_file.h"
#include "sectors/shape.h"

namespace filprove::sectors {

// The files must outlive it. Safe from several threads.
class StoredTree {
 public:
  static StoredTree c(const Shape& shape, std::span<const NodeFile> files);
  // The rows that tree R discards are hashed again from the replica.
  static StoredTree r(const Shape& shape, std::span<const NodeFile> files, const NodeFile& replica);

  [[nodiscard]] const Fr& root() const { return top_.back()[0]; }
  // Throws kInput, naming the files, unless each node on the path is the hash of its children.
  [[nodiscard]] filecoin::MerkleProof open(uint64_t leaf) const;

 private:
  StoredTree(const Shape& shape, const RowLayout& layout, std::span<const NodeFile> files,
             const NodeFile* replica);

  r1cs::TreeShape shape_;
  RowLayout layout_;
  std::span<const NodeFile> files_;
  const NodeFile* replica_;
  std::vector<std::vector<Fr>> top_;  // from the roots of the base trees up; no file holds these
};

}  // namespace filprove::sectors
