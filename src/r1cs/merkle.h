// Merkle paths as circuits.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "r1cs/gadgets.h"

namespace filprove::r1cs {

// SHA-256 trees are binary. Poseidon trees have arity 8, under a binary root if a bit is left over.
enum class TreeHash : uint8_t { kSha256, kPoseidon };

struct TreeShape {
  // The bits of a leaf's index that choose among the children at one level.
  struct Level {
    [[nodiscard]] unsigned siblings() const { return (1U << bits) - 1; }
    [[nodiscard]] uint64_t position(uint64_t index) const { return index >> shift & siblings(); }

    unsigned shift = 0;
    unsigned bits = 0;
    unsigned first_sibling = 0;  // a path lists its siblings level by level, from the leaf up
  };

  TreeShape(TreeHash tree_hash, unsigned index_bits);

  TreeHash hash;
  std::vector<Level> levels;
  unsigned siblings = 0;  // of a whole path
};

Fr hash_children(TreeHash hash, std::span<const Fr> children);
Num hash_children(Builder& builder, TreeHash hash, std::span<const Num> children);

// The root above `leaf`, from index bits and siblings that already are variables.
Num follow_path(Builder& builder, const TreeShape& shape, Num leaf, std::span<const Bit> index,
                std::span<const Num> siblings);
// The same, but it allocates them level by level, and then makes the index a public input.
Num open_path(Builder& builder, const TreeShape& shape, Num leaf, uint64_t index,
              std::span<const Fr> siblings);

}  // namespace filprove::r1cs
