#include <gmock/gmock.h>

#include <cmath>

#include "cuda/plan/circuit_plan.h"
#include "cuda/plan/msm_plan.h"
#include "support/toy_key.h"

namespace filprove::cuda {
namespace {

constexpr uint64_t kGiB = 1 << 30;
// From the makers' data sheets.
constexpr Traits kH100{132, 1.98e9, 3.35e12, 2048, 226 << 10};
constexpr Traits kRtx4090{128, 2.52e9, 1.008e12, 1536, 98 << 10, 2};
constexpr uint32_t kPoints = (1 << 27) - 1;
// The 64 GiB circuit, which is the largest.
constexpr CircuitSize kPorep{1 << 27, 328, 131'076'643, 1'789'606, true};

TEST(Plan, StaysInItsBudgetAndWidensWindowsWithIt) {
  for (const uint32_t run : {1U << 21, kPoints / 3, kPoints}) {
    for (const uint32_t point_bytes : {96, 192}) {
      std::vector<uint32_t> windows;
      for (const uint64_t budget : {kGiB / 4, kGiB, 5 * kGiB, 18 * kGiB}) {
        const MsmPlan plan = plan_msm({point_bytes, kPoints, run}, budget, kH100, {});
        EXPECT_LE(plan.bytes(), budget);
        windows.push_back(plan.sort.layout.windows.count);
      }
      EXPECT_GT(windows.front(), windows.back());
    }
  }
}

TEST(Plan, UsesAffineAdditionsOnlyWhereMemoryKeepsUp) {
  EXPECT_TRUE(plan_msm({96, kPoints, kPoints}, 18 * kGiB, kH100, {}).affine);
  EXPECT_FALSE(plan_msm({96, kPoints, kPoints}, 18 * kGiB, kRtx4090, {}).affine);
}

TEST(Plan, RefusesWhatCannotFit) {
  EXPECT_THAT([] { plan_msm({96, kPoints, kPoints}, 1 << 20, kH100, {}); },
              toy::FailsWith(Fault::kResource, "does not fit in the 1 MiB"));
}

TEST(Plan, MeasuredCostsDecideBetweenTheKernels) {
  Traits card = kRtx4090;
  card.affine_cost = 0.3;
  EXPECT_TRUE(plan_msm({96, kPoints, kPoints}, 18 * kGiB, card, {}).affine);
  card = kH100;
  card.xyzz_cost = 0.5;
  EXPECT_FALSE(plan_msm({96, kPoints, kPoints}, 18 * kGiB, card, {}).affine);
}

TEST(Plan, BandsCoverEveryBitOnceAndAllowWiderWindows) {
  const MsmShape shape{96, kPoints, kPoints};
  const BandsPlan plan = plan_bands(shape, 2 * kGiB, kH100, {});
  uint32_t bits = 0;
  uint32_t windows = 0;
  for (const MsmPlan& band : plan.bands) {
    EXPECT_LE(band.bytes(), 2 * kGiB);
    EXPECT_EQ(band.first_bit, bits);
    bits += band.sort.layout.windows.bits;
    windows += band.sort.layout.windows.count;
  }
  EXPECT_EQ(bits, 255U);
  EXPECT_LT(windows, plan_msm(shape, 2 * kGiB, kH100, {}).sort.layout.windows.count);
}

TEST(Plan, TwoStreamsShareTheBudget) {
  const MsmShape shape{.points = kPoints, .longest_run = kPoints, .share = 0.7};
  for (const auto& [budget, windows] : {std::pair(8 * kGiB, 12U), {22 * kGiB, 11U}}) {
    const BandsPlan plan = plan_bands(shape, budget, kH100, {});
    ASSERT_EQ(plan.streams, 2U);
    uint32_t all = 0;
    for (const MsmPlan& band : plan.bands) {
      EXPECT_LE(band.bytes(), budget / 2);
      all += band.sort.layout.windows.count;
    }
    EXPECT_EQ(all, windows);
  }
}

// A derived 32 GiB PoRep key, by its circuit's counts.
Placement porep_on(const Traits& traits, double link_rate) {
  return {kPorep,
          96 * uint64_t{130'278'869},
          (96 * uint64_t{260'000'000}) + (192 * uint64_t{33'000'000}),
          uint64_t{560} << 20,
          traits,
          link_rate,
          {},
          true};
}

TEST(Plan, KeepsMostOfHOnATwentyFourGBCard) {
  // What a limit of 21 GiB leaves beside the driver, the urgent lane and the tables.
  constexpr uint64_t kAvailable = (21 * kGiB) - (uint64_t{1450} << 20);
  for (const auto& [traits, rate] : {std::pair(kH100, 39e9), {kRtx4090, 24e9}, {kRtx4090, 12e9}}) {
    const Placement key = porep_on(traits, rate);
    const MemoryPlan plan = plan_memory(key, kAvailable, 0);
    EXPECT_LE(plan.scratch_bytes + plan.resident_bytes, kAvailable);
    EXPECT_GT(plan_step(key, plan).bits_bytes, 0U) << "copies must overlap the arithmetic";
    const uint64_t tail = key.h_bytes - std::min(key.h_bytes, plan.resident_bytes);
    EXPECT_LE((10 * tail) + key.pass_bytes + key.repeated_bytes, 43 * kGiB) << rate;
  }
}

TEST(Plan, FitsEveryCardAndIsNeverSlowerOnALargerOne) {
  const Placement key = porep_on(kH100, 39e9);
  double before = INFINITY;
  for (const uint64_t available :
       {scratch_sizes(kPorep).least, 9 * kGiB, 14 * kGiB, 20 * kGiB, 38 * kGiB, 75 * kGiB}) {
    const MemoryPlan plan = plan_memory(key, available, 0);
    EXPECT_GE(plan.scratch_bytes, scratch_sizes(kPorep).least);
    EXPECT_LE(plan.scratch_bytes + plan.resident_bytes, available);
    const StepPlan step = plan_step(key, plan);
    EXPECT_LT(step.seconds, before) << available;
    before = step.seconds;
  }
  EXPECT_EQ(plan_memory(key, 75 * kGiB, 0).resident_bytes, key.key_bytes());
  EXPECT_GE(plan_memory(key, 38 * kGiB, 21 * kGiB).scratch_bytes, 21 * kGiB);
}

}  // namespace
}  // namespace filprove::cuda
