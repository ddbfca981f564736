#include "filecoin/sample_tree.h"

#include <tbb/parallel_for.h>

namespace filprove::filecoin {
namespace {

using Level = r1cs::TreeShape::Level;

// The first leaf below child `position` of the node that `level` makes above leaf `index`.
uint64_t child_of(const Level& level, uint64_t index, uint64_t position) {
  return ((index >> (level.shift + level.bits) << level.bits) | position) << level.shift;
}

}  // namespace

SampleTree::Nodes SampleTree::periodic_leaves(uint64_t mask, SampleRandom& random) {
  Nodes leaves;
  for (uint64_t index = 0; !leaves.contains(index); index = (index - mask) & mask) {
    leaves[index] = random.element();
  }
  return leaves;
}

SampleTree::SampleTree(r1cs::TreeShape shape, uint64_t mask, Nodes leaves, SampleRandom& random)
    : shape_(std::move(shape)), mask_(mask) {
  rows_.push_back(std::move(leaves));
  for (const Level& level : shape_.levels) {
    Nodes& children = rows_.back();
    Nodes parents;
    for (const auto& [index, value] : children) parents.try_emplace(child_of(level, index, 0));

    std::vector<Fr> preimages;
    std::vector<Fr*> digests;
    for (auto& [index, digest] : parents) {
      for (unsigned position = 0; position <= level.siblings(); ++position) {
        const auto [child, is_new] = children.try_emplace(child_of(level, index, position) & mask_);
        if (is_new) child->second = random.element();
        preimages.push_back(child->second);
      }
      digests.push_back(&digest);
    }
    const size_t arity = level.siblings() + 1;
    tbb::parallel_for(size_t{0}, digests.size(), [&](size_t i) {
      *digests[i] =
          r1cs::hash_children(shape_.hash, std::span(preimages).subspan(i * arity, arity));
    });
    rows_.push_back(std::move(parents));
  }
}

MerkleProof SampleTree::open(uint64_t index) const {
  MerkleProof proof{root(), node(0, index), index};
  for (size_t height = 0; height < shape_.levels.size(); ++height) {
    const Level& level = shape_.levels[height];
    for (unsigned position = 0; position <= level.siblings(); ++position) {
      if (position == level.position(index)) continue;
      proof.siblings.push_back(node(height, child_of(level, index, position)));
    }
  }
  return proof;
}

}  // namespace filprove::filecoin
