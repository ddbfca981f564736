#include "sectors/shape.h"

#include <algorithm>

#include "base/bytes.h"
#include "filecoin/excerpt.h"
#include "filecoin/sector.h"
#include "filecoin/spelling.h"

namespace filprove::sectors {
namespace {

constexpr uint64_t kEndOfSealTypes = 20;
constexpr uint32_t kMinHeight = 2;
constexpr uint32_t kMaxHeight = 9;
constexpr uint32_t kMaxBaseTrees = 16;

std::string base_tree_name(std::string_view id, const Shape& shape, uint32_t base_tree) {
  return shape.base_trees == 1 ? file_name(id) : file_name(concat(id, '-', base_tree));
}

}  // namespace

uint64_t RowLayout::position(uint32_t row, uint64_t index) const {
  for (uint32_t below = first_row; below < row; ++below) index += leaves >> (arity_bits * below);
  return index;
}

Shape Shape::of_bytes(uint64_t bytes) {
  const bool is_test_size = bytes == 16 * kKiB || bytes == 32 * kKiB;
  Shape shape{bytes / 32, is_test_size ? 2 : filecoin::SectorSize::of_bytes(bytes).layers};
  const uint32_t height = is_test_size ? kMinHeight : kMaxHeight;
  shape.base_trees = std::max<uint64_t>(shape.nodes >> (3 * height), 1);
  return shape.discarding(kUsualRowsToDiscard);
}

Shape Shape::of_proof_type(std::string_view text, std::string_view what) {
  for (const filecoin::SectorSize& size : filecoin::kSectorSizes) {
    // No proof is made for these types, but their trees are the same.
    const std::string non_interactive = concat(size.name, "V1_2_Feat_NonInteractivePoRep");
    if (text == size.id || text.ends_with("StackedDrg" + non_interactive)) {
      return of_bytes(size.bytes);
    }
  }
  if (text.ends_with('B') || text.ends_with('b')) {
    try {
      return of_bytes(parse_size(text));
    } catch (const Error& error) {
      throw error.prefixed(concat(what, ": "));
    }
  }
  const uint64_t type = filecoin::parse_proof_type(text, filecoin::Kind::kPorep, what);
  if (type >= kEndOfSealTypes) {
    fail(Fault::kUsage, what, ": ", filecoin::excerpt(text),
         " is not a seal proof type; they are numbered from 0 to ", kEndOfSealTypes - 1);
  }
  return of_bytes(filecoin::SectorSize::of_proof_type(type).bytes);
}

Shape Shape::discarding(uint64_t rows) const {
  Shape shape = *this;
  // The reference ignores the setting for a tree with one row between its leaves and its root.
  const uint32_t most = tree_c().root_row() - 1;
  shape.rows_to_discard = most == 1 ? 1 : std::min<uint64_t>(rows, most);
  return shape;
}

bool Shape::is_valid() const {
  if (!std::has_single_bit(nodes) || !std::has_single_bit(base_trees)) return false;
  const uint32_t height = tree_c().root_row();
  return (layers == 2 || layers == 11) && base_trees <= kMaxBaseTrees && height >= kMinHeight &&
         height <= kMaxHeight && base_leaves() == uint64_t{1} << (3 * height) &&
         rows_to_discard < height;
}

std::string Shape::tree_c_name(uint32_t base_tree) const {
  return base_tree_name(kTreeCId, *this, base_tree);
}

std::string Shape::tree_r_name(uint32_t base_tree) const {
  return base_tree_name(kTreeRId, *this, base_tree);
}

std::string layer_id(uint32_t layer) { return concat("layer-", layer); }

std::string file_name(std::string_view id) { return concat("sc-02-data-", id, ".dat"); }

}  // namespace filprove::sectors
