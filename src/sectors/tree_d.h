// Tree D: the binary SHA-256 tree over a sector's data.
#pragma once

#include <span>

#include "sectors/job.h"

namespace filprove::sectors {

// Writes all of it, on all cores.
void build_tree_d(const Shape& shape, const NodeFile& data, const NodeFile& tree, Work& work);

// Throws kInput unless the stored path from this leaf reaches the stored root.
void check_tree_d_path(const Shape& shape, const NodeFile& tree, uint64_t leaf);

// A deal's data, or filler.
struct DataPiece {
  Fr commitment;
  uint64_t unpadded_bytes = 0;
};

// The root that these pieces give, each aligned to its size, with zeros between and after them.
// Throws kInput if they do not fit.
Fr data_commitment(const Shape& shape, std::span<const DataPiece> pieces);

}  // namespace filprove::sectors
