// The back end for NVIDIA GPUs. This header needs no CUDA toolkit.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include "cuda/device/card_info.h"
#include "groth16/backend.h"

namespace filprove::cuda {

struct Options {
  int ordinal = 0;
  // Caps all that this back end takes on the device.
  uint64_t limit_bytes = 0;
  // For a second back end on a card, whose kernels go ahead of the first one's. Only the first
  // counts the driver's own memory for this process against its limit.
  bool urgent = false;
  // Where measurements are stored; empty for nowhere. They hold for one model, driver and `build`.
  std::filesystem::path tuning_folder;
  std::string build;
};

// A limit that lets an urgent back end keep a WinningPoSt key and its scratch.
inline constexpr uint64_t kUrgentLimitBytes = uint64_t{512} << 20;

// Throws kDevice with the survey's sentence when the card cannot be used.
std::unique_ptr<groth16::Backend> open_backend(const Options& options);

}  // namespace filprove::cuda
