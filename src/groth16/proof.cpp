#include "groth16/proof.h"

#include <algorithm>
#include <array>

#include "base/error.h"

namespace filprove::groth16 {

Proof Proof::decode(std::string_view bytes) {
  if (bytes.size() != kBytes) {
    fail(Fault::kInput, "a partition's proof has ", kBytes, " bytes, not ", bytes.size());
  }
  const std::span raw(reinterpret_cast<const uint8_t*>(bytes.data()), kBytes);
  const auto valid = [](const auto& point, char name) {
    if (!point || point->is_identity()) {
      fail(Fault::kInput, "the proof's point ", name, " is not a point of its group");
    }
    return *point;
  };
  return {valid(G1Affine::decompress(raw.subspan<0, 48>()), 'A'),
          valid(G2Affine::decompress(raw.subspan<48, 96>()), 'B'),
          valid(G1Affine::decompress(raw.subspan<144, 48>()), 'C')};
}

std::string Proof::encode() const {
  std::array<uint8_t, kBytes> bytes{};
  a.compress(std::span(bytes).subspan<0, 48>());
  b.compress(std::span(bytes).subspan<48, 96>());
  c.compress(std::span(bytes).subspan<144, 48>());
  return {bytes.begin(), bytes.end()};
}

bool verify(const VerifyingKey& key, const Proof& proof, std::span<const Fr> inputs) {
  if (inputs.size() + 1 != key.ic.size()) {
    fail(Fault::kKey, "the verifying key is for another circuit: it has ", key.ic.size(),
         " public inputs, and this one has ", inputs.size() + 1);
  }
  // The chain sees the encoded points, and refuses those outside their subgroups.
  if (!proof.a.in_subgroup() || !proof.b.in_subgroup() || !proof.c.in_subgroup()) return false;

  G1 statement = weighted_sum(std::span(key.ic).subspan(1), inputs);
  statement += key.ic[0];
  // e(A, B) = e(alpha, beta) * e(statement, gamma) * e(C, delta)
  return pairings_cancel(std::to_array<std::pair<G1Affine, G2Affine>>({
      {(-G1(proof.a)).to_affine(), proof.b},
      {key.alpha_g1, key.beta_g2},
      {statement.to_affine(), key.gamma_g2},
      {proof.c, key.delta_g2},
  }));
}

}  // namespace filprove::groth16
