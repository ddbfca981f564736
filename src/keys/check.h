// Reading a key whole, to find what its lengths and its verifying key do not show.
#pragma once

#include <string>

#include "keys/state.h"

namespace filprove::keys {

// An official key must have the published digests, a development key every point on the curve, and
// a derived key its checksum. Returns what was found to hold. Throws kKey.
std::string check_key(const KeyFolder& folder, const KeyEntry& entry, Work& work);

}  // namespace filprove::keys
