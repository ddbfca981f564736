// Making the points of keys: development keys and derived keys.
#pragma once

#include <memory>

#include "groth16/backend.h"

namespace filprove::cpu {

template <class Group>
std::unique_ptr<groth16::Multiplier> make_multiplier(const Point<Group>& base);

// As Backend::run.
void run_program(const groth16::PointProgram& program, std::span<const uint8_t> inputs,
                 std::span<uint8_t> outputs, Work& work);

}  // namespace filprove::cpu
