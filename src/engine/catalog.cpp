#include "engine/catalog.h"

#include "filecoin/proof_kind.h"

namespace filprove::engine {

Catalog Catalog::filecoin() {
  const auto parse = [](const filecoin::Request& request, Work& work) {
    return filecoin::ProofKind::of(request.kind).parse(request, work);
  };
  return {parse, filecoin::check, keys::Catalog::filecoin()};
}

}  // namespace filprove::engine
