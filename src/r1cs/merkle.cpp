#include "r1cs/merkle.h"

#include "math/sha256.h"
#include "r1cs/poseidon_gadget.h"
#include "r1cs/sha256_gadget.h"

namespace filprove::r1cs {

TreeShape::TreeShape(TreeHash tree_hash, unsigned index_bits) : hash(tree_hash) {
  for (unsigned shift = 0; shift < index_bits; shift += levels.back().bits) {
    const bool is_octal = hash == TreeHash::kPoseidon && index_bits - shift >= 3;
    levels.push_back({shift, is_octal ? 3U : 1U, siblings});
    siblings += levels.back().siblings();
  }
}

Fr hash_children(TreeHash hash, std::span<const Fr> children) {
  if (hash == TreeHash::kPoseidon) return Poseidon::of_arity(children.size()).hash(children);
  return Sha256().add(children[0]).add(children[1]).finish_as_element();
}

Num hash_children(Builder& builder, TreeHash hash, std::span<const Num> children) {
  if (hash == TreeHash::kPoseidon) {
    return poseidon(builder, Poseidon::of_arity(children.size()), children);
  }
  Sha256Message message;
  for (const Num& child : children) message.add_element(decompose(builder, child));
  return std::move(message).hash(builder);
}

Num follow_path(Builder& builder, const TreeShape& shape, Num leaf, std::span<const Bit> index,
                std::span<const Num> siblings) {
  for (const TreeShape::Level& level : shape.levels) {
    const auto beside = siblings.subspan(level.first_sibling, level.siblings());
    const auto position = index.subspan(level.shift, level.bits);
    leaf = hash_children(builder, shape.hash, insert(builder, leaf, beside, position));
  }
  return leaf;
}

Num open_path(Builder& builder, const TreeShape& shape, Num leaf, uint64_t index,
              std::span<const Fr> siblings) {
  std::vector<Bit> index_bits;
  for (const TreeShape::Level& level : shape.levels) {
    const auto position = allocate_boolean(builder, {level.position(index)}, level.bits).all();
    const auto beside =
        allocate_all(builder, siblings.subspan(level.first_sibling, level.siblings()));
    leaf = hash_children(builder, shape.hash, insert(builder, leaf, beside, position));
    index_bits.insert(index_bits.end(), position.begin(), position.end());
  }
  pack_into_input(builder, index_bits);
  return leaf;
}

}  // namespace filprove::r1cs
