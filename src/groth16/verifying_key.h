// The verifying key, in the format of the official .vk files.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "base/file.h"
#include "math/curve.h"

namespace filprove::groth16 {

struct VerifyingKey {
  // Reads a .vk file, or the head of a .params file. Throws kKey.
  static VerifyingKey read(const InputFile& file);
  static VerifyingKey read(const std::filesystem::path& path);

  // The size of the .vk file for this many inputs.
  static constexpr uint64_t file_bytes(uint64_t inputs) {
    return 868 + (G1Affine::kBytes * inputs);
  }

  // The contents of the .vk file, whose digest identifies the key.
  [[nodiscard]] std::vector<uint8_t> encode() const;

  G1Affine alpha_g1;
  G1Affine beta_g1;
  G2Affine beta_g2;
  G2Affine gamma_g2;
  G1Affine delta_g1;
  G2Affine delta_g2;
  std::vector<G1Affine> ic;  // one for each input, the constant included
};

}  // namespace filprove::groth16
