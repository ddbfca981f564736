// All that the engine asks about proof kinds. Tests put tiny circuits here.
#pragma once

#include <functional>
#include <memory>

#include "filecoin/statement.h"

namespace filprove::engine {

struct Catalog {
  // The functions of the same names in filecoin/.
  static Catalog filecoin();

  std::function<std::unique_ptr<filecoin::Statement>(const filecoin::Request&)> parse;
  std::function<void(const filecoin::Statement&, Work&)> check;
  std::function<std::shared_ptr<const r1cs::Circuit>(filecoin::CircuitId)> compiled_circuit;
  std::function<filecoin::OfficialKey(filecoin::CircuitId)> official_key;
};

}  // namespace filprove::engine
