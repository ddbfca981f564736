// All witnesses of one proof, on a card with memory to spare. They arrive behind the kernels of a
// sum over H, and the proof's later steps then wait for no upload.
#pragma once

#include <optional>
#include <span>

#include "cuda/device/step.h"
#include "cuda/kernels/views.h"
#include "groth16/backend.h"

namespace filprove::cuda {

class ResidentWitnesses {
 public:
  explicit ResidentWitnesses(const r1cs::Circuit& circuit) : circuit_(circuit) {}

  // Takes room for the order's proof from the end of the arena. What has arrived stays, if that is
  // the proof and the place of the call before.
  void follow(const groth16::Order::Proof& proof, Arena& arena);
  // For when other work may have used the memory.
  void forget() {
    proof_ = {};
    brought_ = 0;
  }

  // Starts the copy of one more witness, if there is one. It may be read from the next step on.
  void bring_next(Step& step);
  // Empty unless they have all arrived, and lie side by side.
  [[nodiscard]] std::optional<WitnessesView> find(
      std::span<const r1cs::Witness* const> witnesses) const;

 private:
  const r1cs::Circuit& circuit_;
  groth16::Order::Proof proof_;
  uint64_t* bits_ = nullptr;
  Fr* fields_ = nullptr;
  size_t brought_ = 0;
};

}  // namespace filprove::cuda
