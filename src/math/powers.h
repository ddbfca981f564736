// Tables of powers in bit-reversed order, as NTTs read them.
#pragma once

#include <span>

#include "math/fr.h"

namespace filprove {

// table[j] = first * base^reverse(j). The table's size must be a power of two.
void fill_reversed_powers(std::span<Fr> table, const Fr& base, const Fr& first = Fr::one());

}  // namespace filprove
