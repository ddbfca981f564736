// Development keys: in the official format, but from a trapdoor that this process knew.
#pragma once

#include <filesystem>

#include "base/work.h"
#include "groth16/backend.h"
#include "r1cs/circuit.h"

namespace filprove::groth16 {

// Whoever knows this can prove anything under the key.
struct Trapdoor {
  static Trapdoor random();

  Fr alpha, beta, gamma, delta, tau;
  Fr g1, g2;  // the key's generators, as multiples of the standard ones
};

struct KeyPaths {
  std::filesystem::path params;
  std::filesystem::path vk;
  std::filesystem::path derived;  // empty for none; made from the trapdoor, in seconds
};

// Writes the files atomically. Throws kUsage before any work if one of them exists.
void generate_key(const r1cs::Circuit& circuit, const Trapdoor& trapdoor, const KeyPaths& paths,
                  Backend& backend, Work& work);

}  // namespace filprove::groth16
