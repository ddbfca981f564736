// A development key for a toy circuit, and proofs under it.
#pragma once

#include <gmock/gmock.h>

#include "cpu/backend.h"
#include "groth16/derived_key.h"
#include "groth16/dev_key.h"
#include "groth16/prover.h"
#include "support/toy_circuit.h"

namespace filprove::toy {

inline groth16::Trapdoor fixed_trapdoor() {
  Random random(99);
  const auto next = [&] { return random_fr(random); };
  return {next(), next(), next(), next(), next(), next(), next()};
}

struct Key {
  Key(std::shared_ptr<const r1cs::Circuit> of, groth16::Backend& backend) : circuit(std::move(of)) {
    Work work;
    generate_key(*circuit, fixed_trapdoor(), paths, backend, work);
    plain = std::make_shared<groth16::ProvingKey>(groth16::ProvingKey::open(paths.params, circuit));
    derived = std::make_shared<groth16::ProvingKey>(with_derived_key(*plain, paths.derived, work));
  }

  Folder folder;
  groth16::KeyPaths paths{folder / "key.params", folder / "key.vk", folder / "key.derived"};
  std::shared_ptr<const r1cs::Circuit> circuit;
  std::shared_ptr<const groth16::ProvingKey> plain;
  std::shared_ptr<const groth16::ProvingKey> derived;
};

// The proofs of the first `count` seeded witnesses under a fixed blinding. Each must verify.
inline std::string verified_proofs(const groth16::ProvingKey& key, groth16::LoadedKey& loaded,
                                   size_t count) {
  std::vector<r1cs::Witness> witnesses;
  std::vector<groth16::Blinding> blindings;
  for (size_t i = 0; i < count; ++i) {
    witnesses.push_back(random_witness(*key.circuit, i));
    blindings.push_back({Fr(11 + i), Fr(23 + i)});
  }
  Work work;
  const auto proofs = prove(key, loaded, witnesses, work, blindings);
  std::string bytes;
  for (size_t i = 0; i < count; ++i) {
    EXPECT_TRUE(verify(key.vk, proofs[i], std::span(witnesses[i].inputs).subspan(1))) << i;
    bytes += proofs[i].encode();
  }
  return bytes;
}

// Matches a callable that throws an Error of this fault whose message holds the text.
inline auto FailsWith(Fault fault, const std::string& text) {  // NOLINT(*-identifier-naming)
  return testing::Throws<Error>(
      testing::AllOf(testing::Property(&Error::fault, fault),
                     testing::Property(&Error::what, testing::HasSubstr(text))));
}

}  // namespace filprove::toy
