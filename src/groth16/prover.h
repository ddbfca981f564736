// The Groth16 prover, written once for all back ends, as steps between which a caller may do
// other work.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "groth16/backend.h"
#include "groth16/proof.h"

namespace filprove::groth16 {

// The r and s that hide the witness. Only tests choose them.
struct Blinding {
  static Blinding random() { return {Fr::random(), Fr::random()}; }

  Fr r;
  Fr s;
};

// The proofs of several witnesses of one circuit. The steps are independent: they may run in any
// order, at the same time on different back ends, and again after a failure. The key and the
// witnesses must outlive the prover.
class Prover {
 public:
  Prover(const ProvingKey& key, std::span<const r1cs::Witness> witnesses);

  // A pass over L, A and B for each 16 witnesses, then a quotient for each.
  [[nodiscard]] size_t steps() const;
  // `loaded` must have been loaded from the prover's key.
  void run_step(size_t step, LoadedKey& loaded, Work& work);
  // After every step has run. The proofs are not verified. Without blindings, it draws them.
  [[nodiscard]] std::vector<Proof> assemble(Work& work,
                                            std::span<const Blinding> blindings = {}) const;

 private:
  [[nodiscard]] size_t passes() const;

  const ProvingKey& key_;
  std::span<const r1cs::Witness> witnesses_;
  std::vector<WitnessSums> sums_;
  std::vector<G1> quotients_;
};

// All steps in a row on one back end.
std::vector<Proof> prove(const ProvingKey& key, LoadedKey& loaded,
                         std::span<const r1cs::Witness> witnesses, Work& work,
                         std::span<const Blinding> blindings = {});

}  // namespace filprove::groth16
