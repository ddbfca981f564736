#include "filecoin/circuit_id.h"

#include <algorithm>
#include <mutex>

#include "filecoin/circuit_spelling.h"
#include "filecoin/proof_kind.h"
#include "filecoin/sector.h"

namespace filprove::filecoin {
namespace {

constexpr int kLow = 1;
constexpr int kNormal = 2;
constexpr int kHigh = 3;
constexpr int kCritical = 4;

constexpr std::array<KindNames, 4> kKinds = {{
    {Kind::kPorep, "porep", "PoRep", "porep-c2", "porep_c2", kNormal, false},
    {Kind::kSnap, "snap", "SnapDeals", "snap-update", "snap_update", kNormal, false},
    {Kind::kWindowPost, "wpost", "WindowPoSt", "window-post", "window_post", kHigh, true},
    {Kind::kWinningPost, "winning", "WinningPoSt", "winning-post", "winning_post", kCritical, true},
}};

constexpr KindNames kTrees = {Kind::kTrees, "trees", "tree building", "trees", "trees",
                              kLow,         false};

constexpr auto kCircuits = [] {
  std::array<CircuitId, kKinds.size() * kSectorSizes.size()> ids;
  size_t count = 0;
  for (const KindNames& names : kKinds) {
    for (const SectorSize& size : kSectorSizes) ids[count++] = {names.kind, size.bytes};
  }
  return ids;
}();

}  // namespace

std::span<const KindNames> all_kinds() { return kKinds; }

const KindNames& names_of(Kind kind) {
  return kind == Kind::kTrees ? kTrees : kKinds.at(static_cast<size_t>(kind) - 1);
}

std::span<const CircuitId> all_circuits() { return kCircuits; }

CircuitId CircuitId::parse(std::string_view name) {
  const std::string usual = usual_circuit_spelling(std::string(name));
  for (const CircuitId id : kCircuits) {
    if (id.name() == usual) return id;
  }
  fail(Fault::kUsage, "unknown circuit '", name,
       "': a circuit is a kind (porep, snap, wpost, winning) and a size (2k, 8m, 512m, 32g, 64g), "
       "as in porep-32g");
}

std::string CircuitId::name() const {
  return concat(names_of(kind).id, '-', SectorSize::of_bytes(sector_bytes).id);
}

uint32_t CircuitId::partitions() const { return ProofKind::of(kind).partitions(*this); }

std::shared_ptr<const r1cs::Circuit> compiled_circuit(CircuitId id) {
  struct Slot {
    std::mutex mutex;
    std::shared_ptr<const r1cs::Circuit> circuit;
  };
  static std::array<Slot, kCircuits.size()> slots;

  Slot& slot = slots.at(std::ranges::find(kCircuits, id) - kCircuits.begin());
  const std::scoped_lock lock(slot.mutex);
  if (!slot.circuit) {
    slot.circuit = std::make_shared<r1cs::Circuit>(r1cs::record(
        [&](r1cs::Builder& builder) { ProofKind::of(id.kind).describe(builder, id); }));
  }
  return slot.circuit;
}

}  // namespace filprove::filecoin
