// The back end for hosts without a GPU.
#pragma once

#include <memory>

#include "groth16/backend.h"

namespace filprove::cpu {

std::unique_ptr<groth16::Backend> open_backend();

}  // namespace filprove::cpu
