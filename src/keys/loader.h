// One look at a circuit's files: from what is known of them to an open key.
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

// What one look hands to the next.
struct Findings {
  KeyEntry entry;
  std::optional<KeyListing> listing;  // unset before the first look
  std::optional<Error> failure;       // why the files give no key, or no newer one
};

struct LoadOrder {
  filecoin::CircuitId id;
  Findings before;
  Verdicts verdicts;
  bool use_derived = true;
  bool is_wanted = false;  // if not, and no key is open, it only finds the files' state
};

struct Loaded {
  Findings findings;
  std::shared_ptr<const OpenKey> key;  // null unless other files have opened than `open` has
};

// `open` may be null. Blocks for as long as the file system does.
Loaded load_key(const KeyFolder& folder, const Catalog& catalog, const LoadOrder& order,
                const OpenKey* open);

// Reads a .params file whole. Empty if an official one has the published digest, or if a
// development key, which has none, is without a hole.
std::string find_corruption(const InputFile& params, filecoin::CircuitId id, const Catalog& catalog,
                            bool is_official, Work& work);

}  // namespace filprove::keys
