// Making the points of keys on a GPU: development keys and derived keys.
#pragma once

#include <memory>

#include "cuda/device/device.h"

namespace filprove::cuda {

template <class Group>
std::unique_ptr<groth16::Multiplier> make_multiplier(Device& device, const Point<Group>& base);

// As Backend::run.
void run_program(Device& device, const groth16::PointProgram& program,
                 std::span<const uint8_t> inputs, std::span<uint8_t> outputs, Work& work);

}  // namespace filprove::cuda
