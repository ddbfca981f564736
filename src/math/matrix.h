// Small dense matrices over Fr.
#pragma once

#include <vector>

#include "math/fr.h"

namespace filprove {

using FrVector = std::vector<Fr>;
using FrMatrix = std::vector<FrVector>;  // a list of rows

FrMatrix multiply(const FrMatrix& a, const FrMatrix& b);
// Every leading minor must be invertible, as those of a Cauchy matrix are.
FrMatrix invert(FrMatrix matrix);

}  // namespace filprove
