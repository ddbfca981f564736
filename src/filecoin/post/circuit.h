// The circuit of WindowPoSt and WinningPoSt: a row of slots, each of which opens one replica.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "filecoin/circuit_id.h"
#include "filecoin/merkle_proof.h"
#include "filecoin/sector.h"

namespace filprove::filecoin::post {

// WindowPoSt gives each sector a slot. WinningPoSt spreads one sector's challenges over all slots.
struct Layout {
  explicit Layout(CircuitId id);

  [[nodiscard]] uint32_t sectors() const { return slots / slots_per_sector; }
  [[nodiscard]] uint32_t sector_challenges() const { return challenges * slots_per_sector; }

  r1cs::TreeShape tree;
  uint32_t slots;
  uint32_t challenges;  // in each slot
  uint32_t slots_per_sector;
};

// One entry of a request.
struct SectorProof {
  static SectorProof blank(const Layout& layout);

  uint64_t number = 0;
  Fr comm_r;
  Fr comm_c;
  Fr comm_r_last;
  std::vector<MerkleProof> paths;
  std::vector<uint64_t> challenges;  // the nodes that the paths have to open
};

// The nodes that the randomness challenges in one sector. `first` numbers the first challenge.
std::vector<uint64_t> derive_challenges(const Layout& layout, const Fr& randomness, uint64_t sector,
                                        uint64_t first);

// The last sector fills the slots that are left. Returns the first fault of each faulty sector, by
// its position in `sectors`.
[[nodiscard]] r1cs::Faults describe(r1cs::Builder& builder, const Layout& layout,
                                    std::span<const SectorProof> sectors);
std::vector<Fr> public_inputs(const Layout& layout, std::span<const SectorProof> sectors);

}  // namespace filprove::filecoin::post
