// Making the points of keys: development keys and derived keys.
#pragma once

#include <memory>

#include "groth16/backend.h"

namespace filprove::cpu {

template <class Group>
std::unique_ptr<groth16::Multiplier> make_multiplier(const Point<Group>& base);

// As Backend::derive. It takes n log n scalar multiplications, so hours for all but PoSt's small
// circuits.
void derive(const groth16::ProvingKey& plain, groth16::PointSink& sink, Work& work);

}  // namespace filprove::cpu
