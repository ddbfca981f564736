#include "groth16/prover.h"

#include "math/parallel.h"

namespace filprove::groth16 {
namespace {

// Adds the public inputs' share to the sums over aux variables.
WitnessSums with_inputs(WitnessSums sums, const ProvingKey& key, std::span<const Fr> inputs) {
  std::vector<Fr> b_inputs;
  b_inputs.reserve(key.circuit->inputs_in_b.size());
  for (const uint32_t input : key.circuit->inputs_in_b) b_inputs.push_back(inputs[input]);
  sums.a += weighted_sum<Group1>(key.a_inputs, inputs);
  sums.b1 += weighted_sum<Group1>(key.b1_inputs, b_inputs);
  sums.b2 += weighted_sum<Group2>(key.b2_inputs, b_inputs);
  if (key.is_derived()) sums.l += weighted_sum<Group1>(key.l_inputs, inputs);
  return sums;
}

// Section 3.2 of Groth, "On the size of pairing-based non-interactive arguments", where
// r * B - r * s * delta is written without its delta terms, which cancel.
Proof combine(const VerifyingKey& vk, const WitnessSums& sums, const G1& quotient,
              const Blinding& blinding) {
  const G1 a = G1(vk.alpha_g1) + sums.a + G1(vk.delta_g1) * blinding.r;
  const G2 b = G2(vk.beta_g2) + sums.b2 + G2(vk.delta_g2) * blinding.s;
  const G1 c = sums.l + quotient + a * blinding.s + (G1(vk.beta_g1) + sums.b1) * blinding.r;
  return {a.to_affine(), b.to_affine(), c.to_affine()};
}

}  // namespace

Prover::Prover(const ProvingKey& key, std::span<const r1cs::Witness> witnesses)
    : key_(key), witnesses_(witnesses), sums_(witnesses.size()), quotients_(witnesses.size()) {}

size_t Prover::passes() const {
  return (witnesses_.size() + LoadedKey::kMostPerPass - 1) / LoadedKey::kMostPerPass;
}

size_t Prover::steps() const { return passes() + witnesses_.size(); }

void Prover::run_step(size_t step, LoadedKey& loaded, Work& work) {
  if (step >= passes()) {
    const size_t partition = step - passes();
    quotients_[partition] =
        loaded.quotient_sum(witnesses_[partition], static_cast<int>(partition), work);
    return;
  }
  const size_t first = step * LoadedKey::kMostPerPass;
  std::vector<const r1cs::Witness*> pass;
  for (size_t i = first; i < witnesses_.size() && pass.size() < LoadedKey::kMostPerPass; ++i) {
    pass.push_back(&witnesses_[i]);
  }
  std::ranges::copy(loaded.witness_sums(pass, work), &sums_[first]);
}

std::vector<Proof> Prover::assemble(Work& work, std::span<const Blinding> blindings) const {
  const ScopedSpan span(work, Phase::kAssemble);
  std::vector<Proof> proofs(witnesses_.size());
  for_indices(proofs.size(), 1, [&](size_t i) {
    proofs[i] = combine(key_.vk, with_inputs(sums_[i], key_, witnesses_[i].inputs), quotients_[i],
                        blindings.empty() ? Blinding::random() : blindings[i]);
  });
  return proofs;
}

std::vector<Proof> prove(const ProvingKey& key, LoadedKey& loaded,
                         std::span<const r1cs::Witness> witnesses, Work& work,
                         std::span<const Blinding> blindings) {
  Prover prover(key, witnesses);
  for (size_t step = 0; step < prover.steps(); ++step) prover.run_step(step, loaded, work);
  return prover.assemble(work, blindings);
}

}  // namespace filprove::groth16
