// Files of PoSt and SnapDeals vanilla proofs, as operators have them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "filecoin/request.h"

namespace filprove::filecoin {

// The vanilla proofs in a file, in order. It holds one in bincode, or is text as cuzk-bench takes:
// a JSON array of base64 strings, or one such string, with or without quotes. Throws kInput,
// saying what the file is instead.
std::vector<std::string> vanilla_proofs_in(std::string_view contents, Kind kind);

}  // namespace filprove::filecoin
