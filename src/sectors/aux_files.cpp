#include "sectors/aux_files.h"

#include "filecoin/bincode.h"

namespace filprove::sectors {

PAux PAux::read(const std::filesystem::path& cache, const std::optional<Fr>& comm_r) {
  const NodeFile file = NodeFile::to_read(cache / kPAuxName);
  const PAux roots{file.element(0), file.element(1)};
  if (comm_r && *comm_r != roots.comm_r()) {
    fail_file(Fault::kInput, file.name(),
              " does not give the sector's comm_r: it is damaged, or belongs to another sector");
  }
  return roots;
}

Fr PAux::comm_r() const { return filecoin::replica_commitment(comm_c, comm_r_last); }

std::string t_aux_bytes(const Shape& shape, const std::filesystem::path& cache) {
  filecoin::BincodeWriter writer;
  const auto text = [&](std::string_view characters) {
    writer.integer(characters.size());
    for (const char c : characters) writer.integer(c, 1);
  };
  const auto store = [&](std::string_view id, uint64_t nodes, uint64_t rows_to_discard) {
    text(cache.native());
    text(id);
    writer.integer(1, 1);  // the size is an option
    writer.integer(nodes);
    writer.integer(rows_to_discard);
  };
  writer.integer(shape.layers);
  for (uint32_t layer = 1; layer <= shape.layers; ++layer) store(layer_id(layer), shape.nodes, 0);
  store(kTreeDId, shape.tree_d().nodes(), 0);
  store(kTreeRId, shape.tree_c().nodes(), shape.rows_to_discard);
  store(kTreeCId, shape.tree_c().nodes(), 0);
  return std::move(writer).finish();
}

}  // namespace filprove::sectors
