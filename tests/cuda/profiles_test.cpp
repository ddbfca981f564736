// The planner, on every card that has a profile and for every circuit.
#include "cuda/device/profiles.h"

#include <gtest/gtest.h>

#include <cmath>

#include "base/bytes.h"
#include "cuda/key/circuit_tables.h"
#include "cuda/key/loaded_key.h"
#include "cuda/key/point_source.h"
#include "cuda/plan/circuit_plan.h"
#include "cuda/plan/msm_plan.h"
#include "filecoin/circuit_id.h"

namespace filprove::cuda {
namespace {

using filecoin::CircuitId;

constexpr Traits kH100{132, 1.98e9, 3.35e12, 2048, 226 << 10};

// What the main back end has for keys and scratch, under a limit for the whole card.
uint64_t usable(uint64_t limit, const Traits& traits) {
  return limit - kUrgentLimitBytes - Device::driver_bytes(traits);
}
// The default limit leaves a tenth of the card, and at least 1 GiB.
uint64_t usable(const CardProfile& card) {
  return usable(card.total_bytes - std::max(card.total_bytes / 10, kGiB), card.traits());
}

struct Key {
  explicit Key(CircuitId id)
      : circuit(filecoin::compiled_circuit(id)),
        partitions(id.partitions()),
        table_bytes(CircuitTables::bytes(*circuit)) {
    for (size_t array = 0; array < kArrays; ++array) {
      bytes[array] =
          groth16::point_bytes(query_of(Array(array))) * array_size(*circuit, Array(array));
    }
  }

  [[nodiscard]] Placement on(const Traits& traits, double link_rate, bool derived) const {
    return {CircuitSize::of(*circuit),
            derived ? G1Affine::kBytes * circuit->rows : bytes[kArrayH],
            bytes[kArrayL] + bytes[kArrayA] + bytes[kArrayB],
            bytes[kFieldsL] + bytes[kFieldsA] + bytes[kFieldsB],
            traits,
            link_rate,
            {},
            derived};
  }

  // Of the key's points, in one proof.
  [[nodiscard]] uint64_t streamed(Placement key, uint64_t available) const {
    key.pairs = should_pair(key, available - table_bytes);
    const uint64_t resident = plan_memory(key, available - table_bytes, 0).resident_bytes;
    const uint64_t tail = key.h_bytes - std::min(key.h_bytes, resident);
    // A pair reads it once, with a scalar of 32 bytes for each point.
    return (partitions * (key.pairs ? tail * 2 / 3 : tail)) + key.key_bytes() - resident - tail;
  }

  std::shared_ptr<const r1cs::Circuit> circuit;
  uint32_t partitions;
  uint64_t table_bytes;
  std::array<uint64_t, kArrays> bytes{};
};

// As NVIDIA's occupancy calculator has them.
TEST(Profiles, HoldAsManyAffineBlocksAsTheirCards) {
  for (const CardProfile& card : card_profiles()) {
    EXPECT_EQ(card.traits().affine_blocks, card.capability == 75 ? 1U : 2U) << card.name;
  }
}

TEST(Profiles, EveryCircuitHasAPlanOnEveryCardByDefault) {
  for (const CircuitId id : filecoin::all_circuits()) {
    const Key key(id);
    const uint64_t least = least_device_bytes(*key.circuit, key.table_bytes);
    EXPECT_LE(least, usable(8900 * kMiB, kH100)) << id.name();
    for (const CardProfile& card : card_profiles()) {
      SCOPED_TRACE(concat(id.name(), " on an ", card.name));
      ASSERT_LE(least, usable(card));
      for (const bool derived : {false, true}) {
        Placement placed = key.on(card.traits(), card.link_rate, derived);
        placed.pairs = should_pair(placed, usable(card) - key.table_bytes);
        const MemoryPlan memory = plan_memory(placed, usable(card) - key.table_bytes, 0);
        EXPECT_LE(memory.scratch_bytes + memory.resident_bytes + key.table_bytes, usable(card));
        EXPECT_TRUE(std::isfinite(plan_step(placed, memory).seconds));
      }
      const uint32_t points = key.circuit->domain();
      const uint64_t budget =
          scratch_sizes(CircuitSize::of(*key.circuit)).least - (sizeof(Fr) * points);
      for (const MsmPlan& band :
           plan_bands({96, points, points}, budget, card.traits(), {}).bands) {
        EXPECT_LE(band.bytes(), budget);
      }
    }
  }
}

// Beside two vectors and without pairs, it would be 105 GiB. The witnesses are 1.3 GiB more.
TEST(Profiles, ASixteenGBCardMovesAtMostSeventyGiBForAPorep) {
  const Key porep(CircuitId::parse("porep-32g"));
  const CardProfile& card = *std::ranges::find(card_profiles(), "rtx4080", &CardProfile::id);
  for (const auto& [traits, rate] : {std::pair(card.traits(), 12e9), {kH100, 50e9}}) {
    EXPECT_LE(porep.streamed(porep.on(traits, rate, true), usable(15 * kGiB, traits)), 68 * kGiB);
  }
}

TEST(Profiles, ATenGBCardPairsItsQuotientsOnlyWhereTheLinkHoldsItUp) {
  const Key porep(CircuitId::parse("porep-32g"));
  const CardProfile& card = *std::ranges::find(card_profiles(), "rtx3080", &CardProfile::id);
  const uint64_t available = usable(card) - porep.table_bytes;
  EXPECT_TRUE(should_pair(porep.on(card.traits(), 6e9, true), available));
  EXPECT_FALSE(should_pair(porep.on(card.traits(), 24e9, true), available));
}

TEST(Profiles, AFinishedWindowPostLeavesRoomForH) {
  const Key post(CircuitId::parse("wpost-32g"));
  const Key porep(CircuitId::parse("porep-32g"));
  for (const uint64_t limit : {21 * kGiB, 29 * kGiB, 44 * kGiB, 66 * kGiB}) {
    const uint64_t available = usable(limit, kH100) - post.table_bytes;
    const uint64_t left_behind =
        plan_memory(post.on(kH100, 40e9, false), available, 0).resident_bytes;
    EXPECT_LE(porep.streamed(porep.on(kH100, 40e9, true), available - left_behind), 43 * kGiB)
        << format_size(limit);
  }
}

}  // namespace
}  // namespace filprove::cuda
