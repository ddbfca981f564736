// What building a sector's Poseidon trees asks of a processor.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "base/pages.h"
#include "base/work.h"
#include "math/fr.h"

namespace filprove {

// A field element as sector files hold it: an integer below r, not in Montgomery form.
using Node = Fr::Limbs;

inline constexpr size_t kTreeArity = 8;

// The rows of a Merkle tree above a run of its nodes.
struct TreeRows {
  // The same for the inputs from `first` on. Both numbers must be multiples of the inputs beneath
  // one node of the last row.
  [[nodiscard]] TreeRows part(size_t first, size_t count) const {
    TreeRows result{phase, inputs, rows};
    for (auto& input : result.inputs) input = input.subspan(first, count);
    for (auto& row : result.rows) {
      const size_t beneath = inputs[0].size() / row.size();
      row = row.subspan(first / beneath, count / beneath);
    }
    return result;
  }

  Phase phase{};  // for spans
  // One row of the tree. Or 2 or 11 layers of one length: then node i of rows[0] is the hash of
  // node i of each.
  std::vector<std::span<const Node>> inputs;
  // The results, from the lowest row up. A node is the hash of eight in the row below.
  std::vector<std::span<Node>> rows;
};

// Whole pages of host memory, which start as zeros.
struct NodeBuffer {
  std::span<Node> nodes;
  std::shared_ptr<void> owner;
};
using Allocator = std::function<NodeBuffer(size_t count)>;

inline NodeBuffer allocate_nodes(size_t count) {
  const auto pages = std::make_shared<Pages<Node>>(count);
  return {*pages, pages};
}

// Part of a back end, whose rules for calls and errors hold here too.
class TreeHasher {
 public:
  TreeHasher() = default;
  TreeHasher(const TreeHasher&) = delete;
  TreeHasher& operator=(const TreeHasher&) = delete;
  virtual ~TreeHasher() = default;

  // Gives memory that this hasher copies quickly. The function may be called from any thread, and
  // both it and its memory may outlive the back end.
  [[nodiscard]] virtual Allocator allocator() const { return allocate_nodes; }

  // A card copies one tree's inputs while it hashes another's. It keeps nothing afterwards.
  virtual void hash(std::span<const TreeRows> trees, Work& work) = 0;
};

}  // namespace filprove
