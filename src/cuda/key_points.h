// Making the points of keys on a GPU: development keys and derived keys.
#pragma once

#include <memory>

#include "cuda/device.h"

namespace filprove::cuda {

template <class Group>
std::unique_ptr<groth16::Multiplier> make_multiplier(Device& device, const Point<Group>& base);

// As Backend::derive. The card must hold a point for each element of the domain.
void derive(Device& device, const groth16::ProvingKey& plain, groth16::PointSink& sink, Work& work);

}  // namespace filprove::cuda
