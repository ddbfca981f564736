// The vanilla proof of one sector in a PoSt request, and the challenges that it must answer.
#pragma once

#include <string>
#include <string_view>

#include "filecoin/post/circuit.h"

namespace filprove::filecoin::post {

// WinningPoSt has types 0 to 4. WindowPoSt has 5 to 9, which number challenges through all sectors,
// and 10 to 14, which number them within each.
inline constexpr uint64_t kFirstWindowType = 5;
inline constexpr uint64_t kFirstCurrentWindowType = 10;
inline constexpr uint64_t kEndOfTypes = 15;

// Throws kInput. The entry does not hold its challenges.
SectorProof read_entry(std::string_view bytes, const Layout& layout);
std::string write_entry(const SectorProof& sector, const Layout& layout);

// Throws kInput unless the request's proof type is one of its kind.
CircuitId circuit_of(const Request& request);
// The number of the first challenge of the sector at `position` in the request's partition.
uint64_t first_challenge(const Request& request, const Layout& layout, size_t position);

}  // namespace filprove::filecoin::post
