#include "filecoin/proof_kind.h"

#include <algorithm>

namespace filprove::filecoin {

const ProofKind& ProofKind::of(Kind kind) {
  switch (kind) {
    case Kind::kPorep:
      return kPorepKind;
    case Kind::kSnap:
      return kSnapKind;
    case Kind::kWindowPost:
    case Kind::kWinningPost:
      return kPostKind;
    case Kind::kTrees:
      break;
  }
  fail(Fault::kInput, "there is no proof kind ", static_cast<int>(kind));
}

Fr element_field(std::string_view bytes, std::string_view field) {
  Bytes32 copy;
  if (bytes.size() != copy.size()) {
    fail(Fault::kInput, field, " has ", bytes.size(), " bytes instead of 32");
  }
  std::ranges::copy(bytes, copy.begin());
  const auto element = Fr::from_bytes(copy);
  if (!element) {
    fail(Fault::kInput, field,
         " is not a field element: as a little-endian number it is too large");
  }
  return *element;
}

std::string bytes_of(const Fr& element) {
  const Bytes32 bytes = element.to_bytes();
  return {bytes.begin(), bytes.end()};
}

void reject_challenges(const r1cs::Faults& faults, uint32_t partition) {
  if (faults.empty()) return;
  const auto& [challenge, cause] = *faults.begin();
  fail(Fault::kInput, "partition ", partition, ", challenge ", challenge, ": ", cause,
       faults.size() > 1 ? concat(" (", faults.size(), " of its challenges are faulty)") : "");
}

}  // namespace filprove::filecoin
