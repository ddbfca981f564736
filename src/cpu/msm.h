// Multi-scalar multiplication (MSM) by Pippenger's method, on all threads.
#pragma once

#include <span>

#include "base/work.h"
#include "math/curve.h"

namespace filprove::cpu {

// The sum of scalars[i] * bases[i]. Scalars are integers below r. Without a positive
// `window_bits`, the width is chosen from the size.
template <class Group>
Point<Group> msm(std::span<const Affine<Group>> bases, std::span<const Fr::Limbs> scalars,
                 int window_bits, Work& work);

}  // namespace filprove::cpu
