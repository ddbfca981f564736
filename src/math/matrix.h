// Small dense matrices over Fr.
#pragma once

#include <span>
#include <vector>

#include "math/fr.h"

namespace filprove {

using FrVector = std::vector<Fr>;
using FrMatrix = std::vector<FrVector>;  // a list of rows

// The sum of a[i] * b[i]. `b` is at least as long as `a`.
Fr dot(std::span<const Fr> a, std::span<const Fr> b);
// Each row's dot product with `column`.
FrVector multiply(const FrMatrix& matrix, std::span<const Fr> column);
// Every leading minor must be invertible, as those of a Cauchy matrix are.
FrMatrix invert(FrMatrix matrix);

}  // namespace filprove
