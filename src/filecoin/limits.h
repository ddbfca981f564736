// Limits on input, each well above what a real request brings. docs/commands.md states them.
#pragma once

#include <cstddef>

namespace filprove::filecoin {

// A C1 is 51 MB in its envelope.
inline constexpr size_t kMaxC1Bytes = size_t{256} << 20;
// One challenge's proof is 220 kB without white space.
inline constexpr size_t kMaxChallengeBytes = size_t{1} << 20;
// The rest of a C1, without those proofs and without long strings, is 2 kB.
inline constexpr size_t kMaxOutlineBytes = size_t{1} << 20;
// A C1 nests 16 deep.
inline constexpr size_t kMaxJsonDepth = 32;

}  // namespace filprove::filecoin
