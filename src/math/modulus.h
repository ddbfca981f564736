// The order of the scalar field.
#pragma once

#include "math/fr.h"

namespace filprove {

inline constexpr Fr::Limbs kModulus = {0xffffffff00000001, 0x53bda402fffe5bfe, 0x3339d80809a1d805,
                                       0x73eda753299d7d48};

// Whether the integer is below it.
constexpr bool is_reduced(const Fr::Limbs& limbs) {
  for (size_t i = limbs.size(); i-- > 0;) {
    if (limbs[i] != kModulus[i]) return limbs[i] < kModulus[i];
  }
  return false;
}

}  // namespace filprove
