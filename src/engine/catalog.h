// All that the engine asks about proof kinds. Tests put tiny circuits here.
#pragma once

#include <functional>
#include <memory>

#include "keys/catalog.h"

namespace filprove::engine {

struct Catalog {
  // The functions of the same names in filecoin/.
  static Catalog filecoin();

  std::function<std::unique_ptr<filecoin::Statement>(const filecoin::Request&, Work&)> parse;
  std::function<void(const filecoin::Statement&, Work&)> check;
  keys::Catalog keys;
};

}  // namespace filprove::engine
