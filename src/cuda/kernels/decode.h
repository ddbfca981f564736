// Turns points from the bytes of a key file into Montgomery form, in place.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cuda/device/runtime.h"

namespace filprove::cuda {

// With `bad`, it also checks that the points are on the curve, and stores there one more than the
// index of any that is not.
void enqueue_decode(Stream& stream, std::byte* points, uint32_t count, uint32_t point_bytes,
                    uint32_t* bad = nullptr);

}  // namespace filprove::cuda
