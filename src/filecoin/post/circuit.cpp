#include "filecoin/post/circuit.h"

#include <algorithm>

#include "math/sha256.h"

namespace filprove::filecoin::post {
namespace {

constexpr uint32_t kWindowChallenges = 10;
constexpr uint32_t kWinningChallenges = 66;

struct Slot {
  Slot(const Layout& layout, size_t sectors, size_t slot)
      : sector(std::min(slot / layout.slots_per_sector, sectors - 1)),
        first_challenge(slot % layout.slots_per_sector * layout.challenges) {}

  size_t sector;
  size_t first_challenge;
};

void describe_slot(r1cs::Builder& builder, const Layout& layout, const SectorProof& sector,
                   size_t first_challenge) {
  const r1cs::Num comm_r_last = builder.allocate(sector.comm_r_last);
  const r1cs::Num comm_c = builder.allocate(sector.comm_c);
  const r1cs::Num comm_r = r1cs::allocate_public(builder, sector.comm_r);
  builder.expect(
      r1cs::enforce_equal(builder, comm_r, replica_commitment(builder, comm_c, comm_r_last)),
      "comm_r is not the hash of comm_c and comm_r_last");
  for (size_t i = first_challenge; i < first_challenge + layout.challenges; ++i) {
    const MerkleProof& path = sector.paths[i];
    enforce_inclusion(builder, layout.tree, path,
                      {"challenge " + std::to_string(i), sector.challenges[i],
                       builder.allocate(path.leaf), comm_r_last});
  }
}

}  // namespace

Layout::Layout(CircuitId id)
    : tree(SectorSize::of_bytes(id.sector_bytes).tree_r()),
      slots(id.kind == Kind::kWinningPost ? kWinningChallenges
                                          : SectorSize::of_bytes(id.sector_bytes).window_sectors),
      challenges(id.kind == Kind::kWinningPost ? 1 : kWindowChallenges),
      slots_per_sector(id.kind == Kind::kWinningPost ? slots : 1) {}

SectorProof SectorProof::blank(const Layout& layout) {
  return {.paths = std::vector(layout.sector_challenges(), MerkleProof::blank(layout.tree)),
          .challenges = std::vector<uint64_t>(layout.sector_challenges())};
}

std::vector<uint64_t> derive_challenges(const Layout& layout, const Fr& randomness, uint64_t sector,
                                        uint64_t first) {
  const r1cs::TreeShape::Level& top = layout.tree.levels.back();
  const uint64_t nodes = uint64_t{1} << (top.shift + top.bits);
  std::vector<uint64_t> challenges;
  for (uint64_t i = first; i < first + layout.sector_challenges(); ++i) {
    const Bytes32 digest =
        Sha256().add(randomness).add_little_endian(sector).add_little_endian(i).finish();
    challenges.push_back(std::bit_cast<Fr::Limbs>(digest)[0] % nodes);
  }
  return challenges;
}

r1cs::Faults describe(r1cs::Builder& builder, const Layout& layout,
                      std::span<const SectorProof> sectors) {
  const r1cs::Faults by_slot = builder.finish_with(
      layout.slots, r1cs::Sections::kIdentical,
      [&](r1cs::Builder& section, size_t i) {
        const Slot slot(layout, sectors.size(), i);
        describe_slot(section, layout, sectors[slot.sector], slot.first_challenge);
      },
      sectors.size() * layout.slots_per_sector);
  r1cs::Faults by_sector;
  for (const auto& [i, cause] : by_slot) {
    by_sector.try_emplace(Slot(layout, sectors.size(), i).sector, cause);
  }
  return by_sector;
}

std::vector<Fr> public_inputs(const Layout& layout, std::span<const SectorProof> sectors) {
  std::vector<Fr> inputs;
  for (size_t i = 0; i < layout.slots; ++i) {
    const Slot slot(layout, sectors.size(), i);
    const SectorProof& sector = sectors[slot.sector];
    inputs.push_back(sector.comm_r);
    for (size_t n = 0; n < layout.challenges; ++n) {
      inputs.emplace_back(sector.challenges[slot.first_challenge + n]);
    }
  }
  return inputs;
}

}  // namespace filprove::filecoin::post
