#include "sectors/stored_tree.h"

#include "math/poseidon.h"

namespace filprove::sectors {
namespace {

std::vector<Fr> read_run(const NodeFile& file, uint64_t first, size_t count) {
  std::vector<Node> nodes(count);
  file.read_elements(first, nodes);
  std::vector<Fr> elements;
  for (const Node& node : nodes) elements.push_back(Fr::from_limbs(node));
  return elements;
}

std::vector<Fr> parents_of(std::span<const Fr> row, size_t arity) {
  std::vector<Fr> parents;
  for (size_t i = 0; i < row.size(); i += arity) {
    parents.push_back(Poseidon::of_arity(arity).hash(row.subspan(i, arity)));
  }
  return parents;
}

}  // namespace

StoredTree StoredTree::c(const Shape& shape, std::span<const NodeFile> files) {
  return {shape, shape.tree_c(), files, nullptr};
}

StoredTree StoredTree::r(const Shape& shape, std::span<const NodeFile> files,
                         const NodeFile& replica) {
  return {shape, shape.tree_r(), files, &replica};
}

StoredTree::StoredTree(const Shape& shape, const RowLayout& layout, std::span<const NodeFile> files,
                       const NodeFile* replica)
    : shape_(r1cs::TreeHash::kPoseidon, std::countr_zero(shape.nodes)),
      layout_(layout),
      files_(files),
      replica_(replica),
      top_(1) {
  for (const NodeFile& file : files) top_[0].push_back(file.element(layout.nodes() - 1));
  for (size_t row = layout.root_row(); row < shape_.levels.size(); ++row) {
    top_.push_back(parents_of(top_.back(), shape_.levels[row].siblings() + 1));
  }
}

filecoin::MerkleProof StoredTree::open(uint64_t leaf) const {
  filecoin::MerkleProof proof{.root = root(), .index = leaf};
  // `run` is an aligned part of the row, and holds the path's node.
  const auto take_siblings = [&](uint32_t row, std::span<const Fr> run) {
    const r1cs::TreeShape::Level& level = shape_.levels[row];
    const uint64_t own = (leaf >> level.shift) % run.size();
    if (row == 0) proof.leaf = run[own];
    const uint64_t first = own - level.position(leaf);
    for (uint64_t i = first; i <= first + level.siblings(); ++i) {
      if (i != own) proof.siblings.push_back(run[i]);
    }
  };

  std::vector<Fr> run;
  const uint64_t beneath = uint64_t{1} << (3 * layout_.first_row);
  const uint64_t first_beneath = leaf / beneath * beneath;
  if (replica_ != nullptr) run = read_run(*replica_, first_beneath, beneath);
  for (uint32_t row = 0; row < layout_.first_row; ++row) {
    take_siblings(row, run);
    run = parents_of(run, kTreeArity);
  }

  const NodeFile& file = files_[leaf / layout_.leaves];
  for (uint32_t row = layout_.first_row; row <= layout_.root_row(); ++row) {
    const uint64_t index = (leaf % layout_.leaves) >> (3 * row);
    const size_t count = row < layout_.root_row() ? kTreeArity : 1;
    const std::vector<Fr> stored =
        read_run(file, layout_.position(row, index / count * count), count);
    if (!run.empty() && run[0] != stored[index % count]) {
      const uint64_t byte = layout_.position(row, index) * sizeof(Node);
      if (row == layout_.first_row) {
        fail_file(Fault::kInput, replica_->name(), " does not match its tree R: the ",
                  beneath * sizeof(Node), " bytes from byte ", first_beneath * sizeof(Node),
                  " do not hash to the node at byte ", byte, " of ", file.name());
      }
      fail_file(Fault::kInput, file.name(), " is damaged: the node at byte ", byte,
                " is not the hash of its children");
    }
    if (count == 1) break;
    take_siblings(row, stored);
    run = parents_of(stored, kTreeArity);
  }
  for (size_t i = 0; i + 1 < top_.size(); ++i) take_siblings(layout_.root_row() + i, top_[i]);
  return proof;
}

}  // namespace filprove::sectors
