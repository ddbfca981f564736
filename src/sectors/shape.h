// The shape of a sector's trees, and the names and sizes of the files in its cache folder.
#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

namespace filprove::sectors {

// The rows of one tree in a file, one after another. Row 0 is the leaves. Positions count nodes.
struct RowLayout {
  [[nodiscard]] uint64_t position(uint32_t row, uint64_t index) const;
  [[nodiscard]] uint32_t root_row() const { return std::countr_zero(leaves) / arity_bits; }
  [[nodiscard]] uint64_t nodes() const { return position(root_row(), 1); }

  uint64_t leaves = 0;
  uint32_t arity_bits = 0;
  uint32_t first_row = 0;  // those below it are not stored
};

struct Shape {
  static constexpr uint32_t kUsualRowsToDiscard = 2;

  // The five sector sizes, and the reference's test sizes of 16 and 32 KiB. Throws kUsage.
  static Shape of_bytes(uint64_t bytes);
  // From a sector size, or a seal proof type's number or name. Throws kUsage, naming `what`.
  static Shape of_proof_type(std::string_view text, std::string_view what);

  // The same, but tree R discards so many rows, or as many as it can.
  [[nodiscard]] Shape discarding(uint64_t rows) const;
  [[nodiscard]] bool is_valid() const;

  [[nodiscard]] uint64_t bytes() const { return 32 * nodes; }
  [[nodiscard]] uint64_t base_leaves() const { return nodes / base_trees; }
  [[nodiscard]] RowLayout tree_d() const { return {nodes, 1, 0}; }
  // Of one base tree. Tree R's leaves are the sealed file.
  [[nodiscard]] RowLayout tree_c() const { return {base_leaves(), 3, 0}; }
  [[nodiscard]] RowLayout tree_r() const { return {base_leaves(), 3, rows_to_discard + 1}; }

  [[nodiscard]] std::string tree_c_name(uint32_t base_tree) const;
  [[nodiscard]] std::string tree_r_name(uint32_t base_tree) const;

  uint64_t nodes = 0;
  uint32_t layers = 0;
  uint32_t base_trees = 0;
  uint32_t rows_to_discard = 0;
};

// The reference's ids for what it stores.
inline constexpr std::string_view kTreeCId = "tree-c";
inline constexpr std::string_view kTreeDId = "tree-d";
inline constexpr std::string_view kTreeRId = "tree-r-last";
// Layers are numbered from 1.
std::string layer_id(uint32_t layer);
// "sc-02-data-ID.dat"
std::string file_name(std::string_view id);

}  // namespace filprove::sectors
