#include "engine/catalog.h"

namespace filprove::engine {

Catalog Catalog::filecoin() {
  return {filecoin::parse, filecoin::check, filecoin::compiled_circuit, filecoin::official_key};
}

}  // namespace filprove::engine
