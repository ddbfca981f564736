// What is known of each circuit's key without looking at a file. Tests put tiny circuits here.
#pragma once

#include <functional>
#include <memory>

#include "filecoin/statement.h"

namespace filprove::keys {

struct Catalog {
  // The functions of the same names in filecoin/.
  static Catalog filecoin() { return {filecoin::compiled_circuit, filecoin::official_key}; }

  std::function<std::shared_ptr<const r1cs::Circuit>(filecoin::CircuitId)> compiled_circuit;
  std::function<filecoin::OfficialKey(filecoin::CircuitId)> official_key;
};

}  // namespace filprove::keys
