// One pass of a loader: from a circuit's files, and what is known of them, to an open key.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "keys/open_key.h"
#include "keys/state.h"

namespace filprove::keys {

struct Verdicts {
  FileId condemned;  // a .params file
  std::string reason;
  FileId distrusted;  // a derived key
};

// What one pass hands to the next.
struct Loaded {
  KeyEntry entry;
  std::optional<KeyListing> listing;  // unset before the first pass
  std::shared_ptr<OpenKey> key;
  std::optional<Error> failure;  // why the files give no key, or no newer one
};

struct LoadOrder {
  filecoin::CircuitId id;
  Loaded before;
  Verdicts verdicts;
  bool use_derived = true;
  bool is_wanted = false;  // if not, and no key is open, it only finds the files' state
};

// Keeps the open key unless other files have opened. Blocks for as long as the file system does.
Loaded load_key(const KeyFolder& folder, const Catalog& catalog, const LoadOrder& order,
                Work& work);

}  // namespace filprove::keys
