// The graph along which a sector is labelled: which nodes each node's label depends on.
#pragma once

#include <array>
#include <cstdint>

#include "filecoin/porep/seal.h"

namespace filprove::filecoin::porep {

// The seed of a seal type's graph.
Bytes32 porep_id(SealType type);

class Graph {
 public:
  explicit Graph(SealType type);

  // Six earlier nodes from the depth-robust graph, then eight from the expander.
  [[nodiscard]] std::array<uint64_t, kParents> parents(uint64_t node) const;

 private:
  [[nodiscard]] std::array<uint64_t, kDrgParents> drg_parents(uint64_t node) const;
  [[nodiscard]] uint64_t permute_edge(uint64_t edge) const;

  uint64_t nodes_;
  bool is_v1_;
  std::array<uint32_t, 8> drg_key_;
  std::array<uint64_t, 4> feistel_keys_;
};

}  // namespace filprove::filecoin::porep
