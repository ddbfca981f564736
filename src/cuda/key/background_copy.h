// Copies points from their file to their places on the device, on a thread of its own, while proofs
// go on. Whatever it has not done when it is destroyed, or has failed at, is left to Bases::fill.
#pragma once

#include <thread>

#include "cuda/key/point_array.h"

namespace filprove::cuda {

class BackgroundCopy {
 public:
  // The arrays must keep their memory for as long as this lives.
  BackgroundCopy(const Device& device, std::span<Bases> arrays, std::atomic<bool>& is_running);

  // The bytes that it copies at once.
  static uint64_t piece_bytes(const groth16::Tuning& tuning);

 private:
  std::jthread thread_;
};

}  // namespace filprove::cuda
