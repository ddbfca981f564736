#include "cuda/prove/resident_witnesses.h"

#include <algorithm>

namespace filprove::cuda {

void ResidentWitnesses::follow(const groth16::Order::Proof& proof, Arena& arena) {
  const size_t count = proof.witnesses.size();
  Arena room = arena;
  arena =
      room.split(room.left() - (count * r1cs::Witness::bytes(circuit_)) - (2 * Arena::kAlignment));
  auto* const bits = room.take<uint64_t>(count * r1cs::Witness::bit_words(circuit_));
  if (proof.serial != proof_.serial || bits != bits_) brought_ = 0;
  proof_ = proof;
  bits_ = bits;
  fields_ = room.take<Fr>(count * circuit_.is_field.count());
}

void ResidentWitnesses::bring_next(Step& step) {
  if (brought_ == proof_.witnesses.size()) return;
  const std::span bits(proof_.witnesses[brought_].bits);
  const std::span fields(proof_.witnesses[brought_].fields);
  Stream& copies = step.device().copies();
  step.timed(copies, Phase::kUpload, bits.size_bytes() + fields.size_bytes(), [&] {
    step.upload(copies, bits_ + (brought_ * bits.size()), bits.data(), bits.size_bytes());
    step.upload(copies, fields_ + (brought_ * fields.size()), fields.data(), fields.size_bytes());
  });
  ++brought_;
}

std::optional<WitnessesView> ResidentWitnesses::find(
    std::span<const r1cs::Witness* const> witnesses) const {
  const auto address = [](const r1cs::Witness& witness) { return &witness; };
  const std::span brought = proof_.witnesses.first(brought_);
  const auto found = std::ranges::search(brought, witnesses, {}, address);
  if (found.empty()) return std::nullopt;
  const size_t first = found.begin() - brought.begin();
  const size_t words = r1cs::Witness::bit_words(circuit_);
  const size_t fields = circuit_.is_field.count();
  return WitnessesView{static_cast<uint32_t>(witnesses.size()),
                       reinterpret_cast<const uint32_t*>(bits_ + (first * words)),
                       fields_ + (first * fields), 2 * words, fields};
}

}  // namespace filprove::cuda
