#include "filecoin/post/entry.h"

#include "filecoin/bincode.h"

namespace filprove::filecoin::post {

SectorProof read_entry(std::string_view bytes, const Layout& layout) {
  BincodeReader reader(bytes);
  SectorProof sector;
  sector.number = reader.integer();
  sector.comm_r = reader.element();
  reader.list_of(1, "sector proofs");
  reader.list_of(layout.sector_challenges(), "Merkle paths");
  for (uint32_t i = 0; i < layout.sector_challenges(); ++i) {
    sector.paths.push_back(reader.merkle_proof(layout.tree));
  }
  sector.comm_c = reader.element();
  sector.comm_r_last = reader.element();
  reader.end();
  return sector;
}

std::string write_entry(const SectorProof& sector, const Layout& layout) {
  BincodeWriter writer;
  writer.integer(sector.number);
  writer.element(sector.comm_r);
  writer.integer(1);
  writer.integer(sector.paths.size());
  for (const MerkleProof& path : sector.paths) writer.merkle_proof(layout.tree, path);
  writer.element(sector.comm_c);
  writer.element(sector.comm_r_last);
  return std::move(writer).finish();
}

CircuitId circuit_of(const Request& request) {
  const uint64_t type = request.registered_proof;
  const bool is_winning = request.kind == Kind::kWinningPost;
  if (type >= kEndOfTypes || is_winning != (type < kFirstWindowType)) {
    fail(Fault::kInput, "proof type ", type, " is not one of ", names_of(request.kind).title,
         ", which has types ", is_winning ? "0 to 4" : "5 to 14");
  }
  const SectorSize& size = SectorSize::of_proof_type(type);
  size.confirm(request.sector_size);
  return {request.kind, size.bytes};
}

uint64_t first_challenge(const Request& request, const Layout& layout, size_t position) {
  if (request.kind == Kind::kWinningPost || request.registered_proof >= kFirstCurrentWindowType) {
    return 0;
  }
  return ((uint64_t{request.partition_index} * layout.slots) + position) * layout.challenges;
}

}  // namespace filprove::filecoin::post
