// A proof and its verification.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "groth16/verifying_key.h"
#include "math/curve.h"

namespace filprove::groth16 {

struct Proof {
  static constexpr size_t kBytes = 192;

  // Throws kInput unless these are 192 bytes holding three points of the right groups.
  static Proof decode(std::string_view bytes);
  [[nodiscard]] std::string encode() const;

  G1Affine a;
  G2Affine b;
  G1Affine c;
};

// `inputs` leaves out the constant. Throws kKey if the key is for another number of inputs.
bool verify(const VerifyingKey& key, const Proof& proof, std::span<const Fr> inputs);

}  // namespace filprove::groth16
