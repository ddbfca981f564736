// Circuits and sector sizes as people write them.
#pragma once

#include <string>

namespace filprove::filecoin {

// "porep-32g" for "PoRep-32GiB" or "porep-32 gib", and "32g" for all that `lotus fetch-params`
// takes for that size: "32GiB", "32GB", "32G" or "34359738368".
std::string usual_circuit_spelling(std::string name);

}  // namespace filprove::filecoin
